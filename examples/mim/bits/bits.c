/* The code half of the `bits` plugin. */
#include <mim_plugin.h>

/* Folds constants, and drops a rotation by 0. */
static mim_def normalize(const mim_api *api, mim_context *context, mim_def type, mim_def callee, mim_def pair) {
    (void)callee;
    mim_def operand = api->project(context, pair, 2, 0);
    uint64_t value, count;
    if (!api->literal_value(context, api->project(context, pair, 2, 1), &count)) return MIM_NONE;
    if (count >= 32) {
        api->fail(context, "a rotation's count must be below 32");
        return MIM_NONE;
    }
    if (count == 0) return operand;
    if (!api->literal_value(context, operand, &value)) return MIM_NONE;
    return api->literal(context, type, (uint32_t)(value << count | value >> (32 - count)));
}

/* The back ends know no rotation, so what is left becomes shifts. */
static mim_def lower(const mim_api *api, mim_context *context, mim_def type, mim_def callee, mim_def pair) {
    (void)type, (void)callee;
    return api->apply(context, api->annex(context, "%bits.rotate_by_shifts"), pair);
}

uint32_t mim_plugin_register(const mim_api *api, mim_context *context) {
    api->add_normalizer(context, "%bits.rotate", normalize);
    api->add_phase(context, "%bits.rotate", lower);
    return MIM_API_VERSION;
}
