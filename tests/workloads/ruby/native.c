// A Ruby extension. It declares the API that it uses, so that one build serves every version.
#include <stdint.h>

typedef uintptr_t VALUE;
typedef uintptr_t ID;

VALUE rb_define_module(const char *name);
void rb_define_singleton_method(VALUE object, const char *name, VALUE (*function)(VALUE, VALUE),
                                int argument_count);
ID rb_intern(const char *name);
VALUE rb_funcallv(VALUE receiver, ID method, int argument_count, const VALUE *arguments);
VALUE rb_block_call(VALUE receiver, ID method, int argument_count, const VALUE *arguments,
                    VALUE (*block)(VALUE, VALUE), VALUE block_argument);
VALUE rb_protect(VALUE (*function)(VALUE), VALUE argument, int *state);
void *rb_thread_call_without_gvl(void *(*function)(void *), void *argument, void (*unblock)(void *),
                                 void *unblock_argument);
void Init_native(void);

#ifdef __clang__
#define FRAME __attribute__((noinline)) static
#else
#define FRAME __attribute__((noipa)) static
#endif

static volatile uint64_t counter;

[[gnu::always_inline]] static inline void spin(int iteration_count)
{
    for (int i = 0; i < iteration_count; i++)
        counter++;
}

FRAME void spin_for_first(void)
{
    spin(2000);
}

FRAME void spin_for_second(void)
{
    spin(2000);
}

FRAME VALUE native_spin(VALUE self, VALUE is_second)
{
    (is_second ? spin_for_second : spin_for_first)();
    return self;
}

FRAME VALUE visit_element(VALUE element, VALUE)
{
    rb_funcallv(element, rb_intern("visit"), 0, nullptr);
    return element;
}

FRAME VALUE visit_elements(VALUE elements)
{
    rb_block_call(elements, rb_intern("reverse_each"), 0, nullptr, visit_element, 0);
    return elements;
}

FRAME VALUE native_visit(VALUE self, VALUE elements)
{
    int state;
    rb_protect(visit_elements, elements, &state);
    return self;
}

FRAME void *spin_without_gvl(void *)
{
    spin(10000000);
    return nullptr;
}

FRAME VALUE native_release_gvl(VALUE self, VALUE)
{
    rb_thread_call_without_gvl(spin_without_gvl, nullptr, nullptr, nullptr);
    return self;
}

void Init_native(void)
{
    VALUE module = rb_define_module("Native");
    rb_define_singleton_method(module, "spin", native_spin, 1);
    rb_define_singleton_method(module, "visit", native_visit, 1);
    rb_define_singleton_method(module, "release_gvl", native_release_gvl, 1);
}
