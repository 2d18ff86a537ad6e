# The pprof messages, compiled by protobuf-c.
PPROF := $(BUILD)/generated/pprof.pb-c
GENERATED += $(PPROF).h
LIBRARY_OBJECTS += $(BUILD)/obj/$(PPROF).o

$(PPROF).c $(PPROF).h &: agg/formats/pprof/pprof.proto
	@mkdir -p $(@D)
	@protoc-c --proto_path=$(<D) --c_out=$(@D) $<
