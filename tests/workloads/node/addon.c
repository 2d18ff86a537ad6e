// A node addon. It declares the few functions of the stable Node-API that it uses, because Debian
// packages the headers separately.
#include <stddef.h>

typedef struct napi_env *napi_env;
typedef struct napi_value *napi_value;
typedef struct napi_callback_info *napi_callback_info;

int napi_get_cb_info(napi_env, napi_callback_info, size_t *count, napi_value *arguments,
                     napi_value *receiver, void **data);
int napi_call_function(napi_env, napi_value receiver, napi_value function, size_t count,
                       const napi_value *arguments, napi_value *result);
int napi_create_function(napi_env, const char *name, size_t length,
                         napi_value (*callback)(napi_env, napi_callback_info), void *data,
                         napi_value *result);
int napi_set_named_property(napi_env, napi_value object, const char *name, napi_value value);
napi_value napi_register_module_v1(napi_env env, napi_value exports);

[[gnu::noinline]] static void spin_in_addon(void)
{
    for (volatile int i = 0; i < 200000; i++)
        continue;
}

static napi_value spin_and_call(napi_env env, napi_callback_info info)
{
    size_t count = 1;
    napi_value callback, receiver, result = nullptr;
    napi_get_cb_info(env, info, &count, &callback, &receiver, nullptr);
    spin_in_addon();
    napi_call_function(env, receiver, callback, 0, nullptr, &result);
    return result;
}

napi_value napi_register_module_v1(napi_env env, napi_value exports)
{
    napi_value function;
    napi_create_function(env, nullptr, 0, spin_and_call, nullptr, &function);
    napi_set_named_property(env, exports, "spinAndCall", function);
    return exports;
}
