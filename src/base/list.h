// Growable arrays in a context's arena. A zeroed list is empty.
#ifndef GRAPHCC_BASE_LIST_H
#define GRAPHCC_BASE_LIST_H

#include "base/context.h"

#define LIST(Type)           \
    struct {                 \
        Type *items;         \
        int count, capacity; \
    }

// Returns `items`, or a larger copy if it has no room for one more.
void *list_grow(Context *context, void *items, int count, int *capacity, size_t size);

// Appends a value, which must not itself read or change the list.
#define PUSH(context, list, ...)                                                                 \
    ((list).items =                                                                              \
         list_grow(context, (list).items, (list).count, &(list).capacity, sizeof *(list).items), \
     (void)((list).items[(list).count] = (__VA_ARGS__)), (void)(list).count++)

// Declares `item` and sets it to each element in turn. The body may append to the list.
#define FOR_EACH(item, list)                                                                   \
    for (int item##_at = 0, item##_on = 1; item##_on && item##_at < (list).count; item##_at++) \
        for (__typeof__ (*(list).items)(item) = (item##_on = 0, (list).items[item##_at]);      \
             !item##_on; item##_on = 1)

typedef LIST(const char *) StringList;

// The position of the first string that equals `wanted`, or -1.
int strings_find(StringList strings, const char *wanted);

#endif
