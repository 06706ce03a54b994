// The layers of a model, and which of the file's arrays is each weight. Keras matches them by their
// order and not by their names.
#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "model/array.h"
#include "parse/keras/reader.h"

enum { MAX_NESTING = 32, LONGEST_NAME = 1000, LAYER_COST = 250 };

static const LayerKind *find_in(const LayerKind *kind, const char *name) {
    size_t length = strlen(name);
    for (; kind->names; kind++)
        for (const char *at = kind->names; *at; at += strcspn(at, " "), at += strspn(at, " "))
            if (strcspn(at, " ") == length && strncmp(at, name, length) == 0)
                return kind;
    return NULL;
}

// An operation of keras.ops may have a layer's name, but cannot be trained.
static const LayerKind *find_kind(json_t *description, const Layer *layer) {
    static const LayerKind *const tables[] = {keras_models, keras_layers,    keras_windows,
                                              keras_merges, keras_recurrent, keras_attention};
    json_t *module = json_object_get(description, "module");
    const char *home = json_is_string(module) ? json_string_value(module) : "";
    home += strncmp(home, "tf_", strlen("tf_")) == 0 ? strlen("tf_") : 0;
    if (module && strcmp(home, "keras") != 0 && strncmp(home, "keras.", strlen("keras.")) != 0)
        return NULL;
    const LayerKind *kind = NULL;
    if (!json_object_get(layer->config, "trainable"))
        kind = find_in(keras_operations, layer->class_name);
    for (int k = 0; !kind && k < COUNT_OF(tables); k++)
        kind = find_in(tables[k], layer->class_name);
    return kind;
}

static bool holds(const Use *use, const char *condition) {
    size_t length = strcspn(condition, "&|");
    if (condition[length]) {
        bool first = holds(use, copy_string(use->context, condition, length));
        return first == (condition[length] == '|') ? first : holds(use, condition + length + 1);
    }
    const char *equals = strchr(condition, '=');
    if (equals)
        return option_is(use, copy_string(use->context, condition, (size_t)(equals - condition)),
                         equals + 1);
    if (condition[0] == '~')
        return !option(use, condition + 1) || json_is_false(option(use, condition + 1));
    return option_flag(use, condition);
}

static void list_weights(const Use *use) {
    for (const char *at = use->layer->kind->weights; at && *at; at += strspn(at, " ")) {
        Weight weight = {.part = "", .is_trainable = *at != '!'};
        at += !weight.is_trainable;
        char *word = copy_string(use->context, at, strcspn(at, " "));
        at += strlen(word);
        char *condition = strchr(word, '?'), *slash = strchr(word, '/');
        if (condition)
            *condition++ = 0;
        if (slash)
            weight.part = copy_string(use->context, word, (size_t)(slash + 1 - word));
        weight.name = word;
        weight.is_present = !condition || holds(use, condition);
        PUSH(use->context, use->layer->weights, weight);
    }
}

// "Conv2DTranspose" gives "conv2d_transpose", and "PReLU" "p_re_lu".
static const char *snake_case(Context *context, const char *name) {
    Text text = {.context = context};
    for (const char *at = name; *at; at++) {
        if (at > name && isupper(*at) && (islower(at[1]) || islower(at[-1])))
            text_add(&text, "_");
        text_printf(&text, "%c", tolower(*at));
    }
    return text_string(&text);
}

// The items of a list are filed under their classes, and numbered from the second of each.
static void read_list(KerasReader *reader, Layer *parent, const char *key) {
    Context *context = reader->context;
    json_t *list =
        json_is_array(parent->config) ? parent->config : json_object_get(parent->config, key);
    Map counts = {0};
    for (size_t k = 0; k < json_array_size(list); k++) {
        Layer *child = keras_read_layer(reader, json_array_get(list, k));
        const char *stem = snake_case(context, child->class_name);
        PUSH(context, parent->children, child);
        if (child->kind == find_in(keras_operations, child->class_name))
            continue;
        int *count = map_get(&counts, stem);
        child->folder = count ? format_string(context, "%s/%s_%d/", key, stem, ++*count)
                              : format_string(context, "%s/%s/", key, stem);
        if (!count)
            map_put(context, &counts, stem, NEW(context, int, 1));
    }
}

static void read_member(KerasReader *reader, Layer *parent, json_t *description,
                        const char *folder) {
    Layer *child = keras_read_layer(reader, description);
    child->folder = folder;
    PUSH(reader->context, parent->children, child);
}

static void read_children(const Use *use) {
    KerasReader *reader = use->reader;
    Layer *layer = use->layer;
    json_t *inner = option(use, "layer"), *backward = option(use, "backward_layer");
    if (strcmp(layer->class_name, "Bidirectional") == 0) {
        read_member(reader, layer, inner, "forward_layer/");
        read_member(reader, layer, backward ? backward : inner, "backward_layer/");
    } else if (inner) {
        read_member(reader, layer, inner, "layer/");
    } else if (option(use, "cell")) {
        read_member(reader, layer, option(use, "cell"), "cell/");
    } else {
        read_list(reader, layer, "layers");
    }
}

static void check_policy(const Use *use) {
    json_t *policy = json_object_get(option(use, "dtype"), "config");
    if (json_object_get(policy, "mode") || option(use, "quantization_config"))
        fail(use->context, "quantized Keras layers are not supported; save the float model, and "
                           "give that to \"graphcc quantize\"");
}

Layer *keras_read_layer(KerasReader *reader, json_t *description) {
    Context *context = reader->context;
    const char *outer_place = context->place;
    Layer *layer = NEW(context, Layer, 1);
    keras_spend(reader, LAYER_COST);
    layer->class_name = json_string_value(json_object_get(description, "class_name"));
    layer->config = json_object_get(description, "config");
    layer->nodes = json_object_get(description, "inbound_nodes");
    if (!layer->class_name || !layer->config)
        fail(context, "a layer's description lacks its class_name or config");
    layer->name = json_string_value(json_object_get(description, "name"));
    if (!layer->name)
        layer->name = json_string_value(json_object_get(layer->config, "name"));
    if (!layer->name || !layer->name[0])
        layer->name = layer->class_name;
    if (strlen(layer->name) > LONGEST_NAME || strlen(layer->class_name) > LONGEST_NAME)
        fail(context, "a layer's name may have at most %d bytes", LONGEST_NAME);
    context->place = layer->place = format_string(
        context, "%s: layer \"%s\" (%s)", reader->model->path, layer->name, layer->class_name);
    layer->kind = find_kind(description, layer);
    if (!layer->kind)
        fail(context,
             "%s; replace it with built-in layers, or export the model to ONNX with "
             "model.export(\"model.onnx\", format=\"onnx\")",
             strcmp(layer->class_name, "Lambda") == 0
                 ? "a Lambda is Python code, which graphcc never runs"
                 : "this is a custom class, or one that graphcc does not have");
    if (++reader->depth > MAX_NESTING)
        fail(context, "layers may nest at most %d deep", MAX_NESTING);
    Use use = {reader, context, .layer = layer};
    check_policy(&use);
    list_weights(&use);
    read_children(&use);
    reader->depth--;
    context->place = outer_place;
    return layer;
}

static const Array *find_object(KerasReader *reader, const char *path) {
    keras_spend(reader, (int64_t)strlen(path) / 4);
    return map_get(&reader->weights.objects, path);
}

static const Array *find_variable(KerasReader *reader, const char *folder, const char *part,
                                  int number) {
    Context *context = reader->context;
    const Array *array =
        find_object(reader, format_string(context, "%s%svars/%d", folder, part, number));
    return array
               ? array
               : find_object(reader, format_string(context, "%s_%svars/%d", folder, part, number));
}

static void find_own_weights(KerasReader *reader, Layer *layer, const char *folder) {
    reader->context->place = layer->place;
    for (int k = 0, number = 0; k < layer->weights.count; k++) {
        Weight *weight = &layer->weights.items[k];
        if (weight->is_present)
            weight->array = find_variable(reader, folder, weight->part, number++);
        if (k + 1 < layer->weights.count && strcmp(weight->part, weight[1].part) == 0)
            continue;
        if (find_variable(reader, folder, weight->part, number))
            fail(reader->context, "the file has more weights for it than its options call for");
        number = 0;
    }
}

static bool has_folder(KerasReader *reader, const char *folder) {
    return find_object(reader, copy_string(reader->context, folder, strlen(folder) - 1));
}

// A layer that several models share is saved only under the first. `saved` has the folder for each
// class and name, or "" if there are several.
static void find_below(KerasReader *reader, Layer *parent, const char *outer, Map *saved) {
    Context *context = reader->context;
    FOR_EACH (layer, parent->children) {
        if (!layer->folder)
            continue;
        const char *folder = format_string(context, "%s%s", outer, layer->folder);
        const char *key = format_string(context, "%s %s", layer->class_name, layer->name);
        const char *earlier = map_get(saved, key);
        if (!has_folder(reader, folder) && reader->version < KERAS_3)
            folder = replaced(context, folder, "layers/", "_layer_checkpoint_dependencies/");
        if (has_folder(reader, folder))
            map_put(context, saved, key, earlier && strcmp(earlier, folder) != 0 ? "" : folder);
        else if (earlier && earlier[0])
            folder = earlier;
        find_own_weights(reader, layer, folder);
        find_below(reader, layer, folder, saved);
    }
}

void keras_find_weights(KerasReader *reader, Layer *model) {
    find_below(reader, model, "", &(Map){0});
}

typedef LIST(Weight *) WeightList;

// Those of a layer's weights that are trained, or else the rest.
static void gather(KerasReader *reader, Layer *layer, bool is_frozen, bool trained,
                   WeightList *list) {
    is_frozen = is_frozen || json_is_false(json_object_get(layer->config, "trainable"));
    for (int k = 0; k < layer->weights.count; k++) {
        Weight *weight = &layer->weights.items[k];
        if (weight->is_present && (weight->is_trainable && !is_frozen) == trained)
            PUSH(reader->context, *list, weight);
    }
    FOR_EACH (child, layer->children)
        gather(reader, child, is_frozen, trained, list);
}

// A long list is cut into weight_names0, weight_names1 and so on.
static StringList weight_names(KerasReader *reader, const char *group) {
    Context *context = reader->context;
    const char *key = format_string(context, "%s@weight_names", group);
    const StringList *piece = map_get(&reader->weights.attributes, key);
    StringList names = piece ? *piece : (StringList){0};
    for (int k = 0;
         (piece = map_get(&reader->weights.attributes, format_string(context, "%s%d", key, k)));
         k++)
        PUSH_ALL(context, names, *piece);
    keras_spend(reader, names.count);
    return names;
}

void keras_find_legacy_weights(KerasReader *reader, Layer *model) {
    Context *context = reader->context;
    FOR_EACH (layer, model->children) {
        context->place = layer->place;
        const char *group = format_string(context, "model_weights/%s", layer->name);
        StringList names = weight_names(reader, group);
        WeightList weights = {0};
        gather(reader, layer, false, true, &weights);
        gather(reader, layer, false, false, &weights);
        if (names.count != weights.count)
            fail(context, "the file has %d weights for it, but its options call for %d",
                 names.count, weights.count);
        FOR_EACH (weight, weights)
            weight->array =
                find_object(reader, format_string(context, "%s/%s", group, names.items[weight_at]));
    }
}

const Array *weight_array(const Use *use, int position, int rank) {
    const Weight *weight = &use->layer->weights.items[position];
    if (!weight->array)
        fail(use->context, "the file lacks its weight \"%s\"", weight->name);
    if (!dtype_is_float(weight->array->dtype))
        fail(use->context, "its weight \"%s\" is not float16, float32 or float64", weight->name);
    if (rank >= 0 && weight->array->rank != rank)
        fail(use->context, "its weight \"%s\" is %s, but must have rank %d", weight->name,
             array_shape_text(use->context, weight->array), rank);
    return weight->array;
}

Token weight(const Use *use, int position) {
    Weight *weight = &use->layer->weights.items[position];
    if (weight->is_present && !weight->token)
        weight->token = new_constant(
            use->reader, weight->name,
            array_convert(use->context, weight_array(use, position, -1), DTYPE_FLOAT32));
    return weight->token;
}
