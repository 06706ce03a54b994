// An index of the operator table by name.
#include "ops/catalog.h"

#include <string.h>

#include "base/suggest.h"
#include "base/text.h"
#include "model/model.h"
#include "ops/onnx/limits.h"
#include "ops/user.h"

static const char onnx_prefix[] = "onnx.";

typedef LIST(const Operator *) Versions;

const char *operator_domain(Context *context, const char *op) {
    if (strncmp(op, onnx_prefix, strlen(onnx_prefix)) != 0)
        return NULL;
    op += strlen(onnx_prefix);
    const char *dot = strrchr(op, '.');
    return dot ? copy_string(context, op, (size_t)(dot - op)) : "";
}

bool operator_is_tflite(const char *op) {
    return strncmp(op, TFLITE_PREFIX, strlen(TFLITE_PREFIX)) == 0;
}

static void add_row(Catalog *catalog, const Operator *row, const char *prefix) {
    Context *context = catalog->context;
    const char *name =
        format_string(context, "%s%.*s", prefix, (int)strcspn(row->signature, "("), row->signature);
    Versions *versions = map_get(&catalog->rows, name);
    if (!versions) {
        versions = NEW(context, Versions, 1);
        map_put(context, &catalog->rows, name, versions);
        PUSH(context, catalog->names, name);
    }
    PUSH(context, *versions, row);
}

static void add_families(Catalog *catalog, const Family *const *families, const char *prefix) {
    for (; *families; families++)
        for (int k = 0; k < (*families)->count; k++)
            add_row(catalog, &(*families)->rows[k], prefix);
}

// Of rows with one version, the first wins. A static function may be a mere helper, so it is last.
static void add_user_rows(Catalog *catalog, bool are_static) {
    for (int k = 0; catalog->user_code && k < catalog->user_code->functions.count; k++)
        if (catalog->user_code->functions.items[k].is_static == are_static)
            add_row(catalog, user_operator(catalog->context, catalog->user_code, k), "");
}

static const Versions *find_custom_onnx(Catalog *catalog, const char *op) {
    const char *domain = catalog->user_code ? operator_domain(catalog->context, op) : NULL;
    int position = domain && *domain ? match_onnx_operator(catalog->user_code, op) : -1;
    if (position < 0)
        return NULL;
    Versions *versions = NEW(catalog->context, Versions, 1);
    PUSH(catalog->context, *versions,
         user_operator(catalog->context, catalog->user_code, position));
    map_put(catalog->context, &catalog->rows, op, versions);
    return versions;
}

StringList catalog_names(Catalog *catalog) {
    if (!catalog->names.count) {
        add_user_rows(catalog, false);
        add_families(catalog, json_families, "");
        add_user_rows(catalog, true);
        add_families(catalog, onnx_families, onnx_prefix);
        add_families(catalog, tflite_families, TFLITE_PREFIX);
    }
    return catalog->names;
}

static Versions find_versions(Catalog *catalog, const char *op) {
    catalog_names(catalog);
    const Versions *versions = map_get(&catalog->rows, op);
    versions = versions ? versions : find_custom_onnx(catalog, op);
    return versions ? *versions : (Versions){0};
}

const Operator *catalog_find(Catalog *catalog, const char *op, int version) {
    const Operator *found = NULL;
    Versions versions = find_versions(catalog, op);
    FOR_EACH (row, versions)
        if (row->since <= version && (!found || row->since > found->since))
            found = row;
    return found;
}

const char *catalog_advice(Catalog *catalog, const char *op) {
    Context *context = catalog->context;
    int first = 0;
    Versions versions = find_versions(catalog, op);
    FOR_EACH (row, versions)
        if (!first || row->since < first)
            first = row->since;
    if (first)
        return format_string(context, "; it is supported from opset %d", first);
    if (operator_is_tflite(op))
        return "; \"graphcc ops\" lists those that are supported";
    if (onnx_exclusion(op))
        return format_string(context, "; %s", onnx_exclusion(op));
    const char *prefixed = format_string(context, "%s%s", onnx_prefix, op);
    const char *nearest = suggest(context, op, catalog->names.items, catalog->names.count);
    if (!nearest[0] && find_versions(catalog, prefixed).count)
        return suggest(context, prefixed, &prefixed, 1);
    return nearest;
}
