# The oracle reads its process through ptrace, which the program itself never does.
$(BUILD)/tests/unit/unwind_oracle_test: LIBRARIES := -lunwind-ptrace $(LIBRARIES)
