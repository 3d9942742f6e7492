/* The interface between mindc and the shared library of a Mim plugin. Later versions only add fields at the end. */
#ifndef MIM_PLUGIN_H
#define MIM_PLUGIN_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MIM_API_VERSION 1

/* A node of the graph. Equal nodes have equal numbers. A function that fails, or is given MIM_NONE, gives MIM_NONE. */
typedef uint32_t mim_def;
#define MIM_NONE UINT32_MAX

/* Valid only during the call that it is passed to. */
typedef struct mim_context mim_context;
typedef struct mim_api mim_api;

/* Gets an application of an annex to its last argument. Gives a node of the same type, or MIM_NONE to keep it. */
typedef mim_def (*mim_rule)(const mim_api *api, mim_context *context, mim_def type, mim_def callee, mim_def argument);

struct mim_api {
    uint32_t version;

    /* Only during mim_plugin_register. `annex` is an axiom's tag, as in "%bits.rotate", and covers its sub-tags.
       A normalizer runs whenever an application is built. A phase runs once, on what is left after the whole program is. */
    void (*add_normalizer)(mim_context *, const char *annex, mim_rule);
    void (*add_phase)(mim_context *, const char *annex, mim_rule);

    /* Only during a rule. The constructors check types and normalize; an error in one fails the compilation. */
    mim_def (*type_of)(mim_context *, mim_def);
    mim_def (*callee_of)(mim_context *, mim_def application);
    mim_def (*argument_of)(mim_context *, mim_def application);
    int32_t (*literal_value)(mim_context *, mim_def, uint64_t *value); /* 1 if it is a literal, else 0 */
    mim_def (*literal)(mim_context *, mim_def type, uint64_t value);
    mim_def (*nat)(mim_context *, uint64_t value);
    mim_def (*annex)(mim_context *, const char *name);
    mim_def (*apply)(mim_context *, mim_def callee, mim_def argument); /* implicit arguments are given too */
    mim_def (*tuple)(mim_context *, const mim_def *elements, uint64_t count);
    mim_def (*project)(mim_context *, mim_def tuple, uint64_t count, uint64_t position);
    void (*fail)(mim_context *, const char *message);
};

/* The library exports this. It returns the MIM_API_VERSION that it was built with. */
uint32_t mim_plugin_register(const mim_api *api, mim_context *context);

#ifdef __cplusplus
}
#endif

#endif
