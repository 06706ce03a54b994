// The values in a layer's configuration.
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "model/array.h"
#include "parse/keras/reader.h"

// Small enough that a product of two cannot overflow.
static const int64_t largest_number = INT32_MAX;

bool has_class(json_t *value, const char *name) {
    const char *class_name = json_string_value(json_object_get(value, "class_name"));
    return class_name && strcmp(class_name, name) == 0;
}

json_t *untupled(json_t *value) {
    if (!has_class(value, "__tuple__"))
        return value;
    json_t *config = json_object_get(value, "config");
    return config ? json_object_get(config, "value") : json_object_get(value, "items");
}

json_t *option(const Use *use, const char *key) {
    json_t *value = json_object_get(use->layer->config, key);
    return json_is_null(value) ? NULL : untupled(value);
}

_Noreturn void refuse_option(const Use *use, const char *key) {
    char text[80] = "";
    json_t *value = option(use, key);
    if (!value)
        fail(use->context, "it has no %s", key);
    size_t length = json_dumpb(value, text, sizeof text - 1, JSON_ENCODE_ANY);
    fail(use->context, "%s=%s%s is not supported", key, text, length < sizeof text ? "" : "...");
}

bool is_set(json_t *value) {
    if (json_is_number(value))
        return json_number_value(value) != 0;
    if (json_is_string(value))
        return json_string_length(value) > 0;
    return value && !json_is_null(value) && !json_is_false(value);
}

bool option_flag(const Use *use, const char *key) { return is_set(option(use, key)); }

double option_real(const Use *use, const char *key, double usual) {
    json_t *value = option(use, key);
    if (has_class(value, "__numpy__") || has_class(value, "__tensor__"))
        value = json_object_get(json_object_get(value, "config"), "value");
    if (value && !json_is_number(value))
        refuse_option(use, key);
    return value ? json_number_value(value) : usual;
}

const char *option_text(const Use *use, const char *key, const char *usual) {
    json_t *value = option(use, key);
    if (value ? !json_is_string(value) : !usual)
        refuse_option(use, key);
    return value ? json_string_value(value) : usual;
}

bool option_is(const Use *use, const char *key, const char *text) {
    return strcmp(option_text(use, key, ""), text) == 0;
}

void numbers_add(const Use *use, Numbers *numbers, int64_t number) {
    if (numbers->count == COUNT_OF(numbers->at))
        fail(use->context, "a tensor may have at most %d axes", MAX_RANK);
    numbers->at[numbers->count++] = number;
}

bool numbers_have(Numbers numbers, int64_t number) {
    for (int k = 0; k < numbers.count; k++)
        if (numbers.at[k] == number)
            return true;
    return false;
}

static void add_numbers(const Use *use, Numbers *numbers, json_t *value, const char *role) {
    value = untupled(value);
    int64_t number = json_is_null(value) ? -1 : json_integer_value(value);
    if (json_is_array(value))
        for (size_t k = 0; k < json_array_size(value); k++)
            add_numbers(use, numbers, json_array_get(value, k), role);
    else if ((json_is_integer(value) || json_is_null(value)) && number >= -largest_number &&
             number <= largest_number)
        numbers_add(use, numbers, number);
    else
        fail(use->context, "%s must be given, in integers of 32 bits", role);
}

Numbers numbers_in(const Use *use, json_t *value, const char *role) {
    Numbers numbers = {0};
    add_numbers(use, &numbers, value, role);
    return numbers;
}

Numbers option_numbers(const Use *use, const char *key, int count) {
    Numbers numbers = numbers_in(use, option(use, key), key);
    for (bool is_single = numbers.count == 1; is_single && numbers.count < count;)
        numbers_add(use, &numbers, numbers.at[0]);
    if (numbers.count != count)
        refuse_option(use, key);
    return numbers;
}

int option_integer(const Use *use, const char *key) {
    return (int)option_numbers(use, key, 1).at[0];
}

int resolved_axis(const Use *use, int64_t axis, int rank) {
    if (axis < -rank || axis >= rank)
        fail(use->context, "a tensor of rank %d has no axis %" PRId64, rank, axis);
    return (int)(axis < 0 ? axis + rank : axis);
}

Numbers option_axes(const Use *use, const char *key, int rank) {
    Numbers axes = numbers_in(use, option(use, key), key);
    for (int k = 0; k < axes.count; k++)
        axes.at[k] = resolved_axis(use, axes.at[k], rank);
    return axes;
}

typedef LIST(double) Elements;

static void add_elements(const Use *use, Elements *elements, json_t *value, const Array *array,
                         int axis, const char *role) {
    value = untupled(value);
    keras_spend(use->reader, 1);
    if (axis < array->rank && json_is_array(value) &&
        (int64_t)json_array_size(value) == array->sizes[axis])
        for (size_t k = 0; k < json_array_size(value); k++)
            add_elements(use, elements, json_array_get(value, k), array, axis + 1, role);
    else if (axis == array->rank && (json_is_number(value) || json_is_boolean(value)))
        PUSH(use->context, *elements, json_is_true(value) ? 1 : json_number_value(value));
    else
        fail(use->context, "%s must be a number or an array of numbers", role);
}

Flow constant_in(const Use *use, json_t *value, const char *role) {
    const char *type = NULL;
    if (has_class(value, "__numpy__") || has_class(value, "__tensor__")) {
        json_t *config = json_object_get(value, "config");
        type = json_string_value(json_object_get(config, "dtype"));
        value = json_object_get(config, "value");
    }
    Array array = {.dtype = DTYPE_FLOAT64};
    for (json_t *list = untupled(value); json_is_array(list);
         list = untupled(json_array_get(list, 0)))
        array_add_axis(use->context, &array, (int64_t)json_array_size(list));
    Elements elements = {0};
    add_elements(use, &elements, value, &array, 0, role);
    array.data = elements.items;
    type = type && !strstr(type, "float") ? type : "float32";
    return (Flow){
        emit(use, "cast(%s; dtype=%s)", new_constant(use->reader, role, array), quoted(use, type)),
        array.rank, NULL};
}
