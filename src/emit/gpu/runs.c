// Finds runs among the offsets of a thread's lanes. No compiler does, since it cannot see the
// alignment.
#include "emit/gpu/runs.h"

#include <string.h>

#include "emit/scalars/values.h"
#include "routines/gpu/spread.h"

// Whether a run starts at `offset`, and `positions` where its cells are among the offsets.
static bool find_run(const Tensor *tensor, Index offset, ExprList offsets, int *positions) {
    static const char *const types[] = {"float", "int32_t", "uint16_t", "int8_t",
                                        "uint8_t"}; // of GK_RUN
    StringList known = {(const char **)types, COUNT_OF(types), 0};
    bool is_run = strings_find(known, dtype_info(tensor->dtype)->c_type) >= 0 &&
                  index_is(index_modulo(offset, index_constant(offset->pool, RUN)), 0);
    for (int k = 0; is_run && k < RUN; k++)
        is_run = (positions[k] = LIST_FIND(offsets, index_offset(offset, k))) >= 0;
    return is_run;
}

static const char *run_code(Writer *writer, const Tensor *tensor, Index offset, bool is_written) {
    const char *place = write_index(writer, offset),
               *name = tensor_parameter(writer, tensor, is_written);
    return format_string(writer->context, "*(" SPACE_OF "%s %sgk_run_%s *)(%s + (%s))", name,
                         is_written ? "" : "const ", dtype_info(tensor->dtype)->c_type, name,
                         place);
}

static void find_sure_loads(Expr e, Map *seen, ExprList *loads) {
    if (!(e->has & HAS_LOAD) || map_get_pointer(seen, e))
        return;
    map_put_pointer(e->pool->context, seen, e, e);
    int sure = e->op == OP_SELECT &&
                       !(is_safe_to_evaluate(e->operands[1]) && is_safe_to_evaluate(e->operands[2]))
                   ? 1
                   : e->count;
    for (int k = 0; k < sure; k++)
        find_sure_loads(e->operands[k], seen, loads);
    if (e->op == OP_LOAD)
        PUSH(e->pool->context, *loads, e);
}

void load_runs(Writer *writer, ExprList values) {
    Context *context = writer->context;
    ExprList loads = {0};
    Map seen = {0};
    FOR_EACH (value, values)
        find_sure_loads(value, &seen, &loads);
    FOR_EACH (load, loads) {
        ExprList offsets = {0};
        FOR_EACH (other, loads)
            PUSH(context, offsets, other->tensor == load->tensor ? other->operands[0] : NULL);
        int cells[RUN];
        if (!find_run(load->tensor, load->operands[0], offsets, cells))
            continue;
        const char *code = run_code(writer, load->tensor, load->operands[0], false),
                   *name = fresh_name(writer);
        write_line(writer, "const gk_run_%s %s = %s;", dtype_info(load->dtype)->c_type, name, code);
        for (int k = 0; k < RUN; k++)
            define_local(writer, loads.items[cells[k]], FORM_SCALAR, value_type(load->dtype),
                         decoded_element(context, load->dtype,
                                         format_string(context, "%s.at[%d]", name, k)));
    }
}

void store_runs(Writer *writer, const Tensor *tensor, ExprList offsets) {
    Context *context = writer->context;
    bool *is_stored = NEW(context, bool, offsets.count);
    FOR_EACH (offset, offsets) {
        int cells[RUN];
        if (!find_run(tensor, offset, offsets, cells))
            continue;
        Text values = {.context = context};
        for (int k = 0; k < RUN; k++) {
            text_printf(&values, "%s%s", k ? ", " : "",
                        encoded_element(context, tensor->dtype,
                                        format_string(context, "results[%d]", cells[k])));
            is_stored[cells[k]] = true;
        }
        const char *name = fresh_name(writer);
        write_line(writer, "const gk_run_%s %s = {{%s}};", dtype_info(tensor->dtype)->c_type, name,
                   text_string(&values));
        write_line(writer, "%s = %s;", run_code(writer, tensor, offset, true), name);
    }
    FOR_EACH (offset, offsets)
        if (!is_stored[offset_at])
            write_scalar_store(writer, tensor, offset,
                               format_string(context, "results[%d]", offset_at));
}
