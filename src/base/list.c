// Growth for the arrays of list.h.
#include "base/list.h"

#include <limits.h>
#include <string.h>

void *list_grow(Context *context, void *items, int count, int *capacity, size_t size) {
    if (count < *capacity)
        return items;
    if (count > INT_MAX / 2)
        fail_as(context, FAILURE_MEMORY, "out of memory");
    int larger = count < 2 ? 4 : count * 2;
    void *copy = allocate(context, (size_t)larger, size);
    if (count)
        memcpy(copy, items, (size_t)count * size);
    *capacity = larger;
    return copy;
}

int pointers_find(const void *items, int count, const void *item) {
    for (int k = 0; k < count; k++)
        if (memcmp((const char *)items + (size_t)k * sizeof item, &item, sizeof item) == 0)
            return k;
    return -1;
}

int strings_find(StringList strings, const char *wanted) {
    FOR_EACH (string, strings)
        if (strcmp(string, wanted) == 0)
            return string_at;
    return -1;
}
