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

// The same for a list that a call returns.
#define FOR_EACH_OF(item, call)                                                           \
    for (__typeof__(call) item##_list = (call), *item##_once = &item##_list; item##_once; \
         item##_once = NULL)                                                              \
        FOR_EACH (item, item##_list)

#define PUSH_ALL(context, list, more) \
    FOR_EACH_OF (pushed, more)        \
    PUSH(context, list, pushed)

// For a list of pointers: the position of the first that is `item`, or -1.
#define LIST_FIND(list, item) pointers_find((list).items, (list).count, item)
#define LIST_HAS(list, item) (LIST_FIND(list, item) >= 0)
int pointers_find(const void *items, int count, const void *item);

typedef LIST(const char *) StringList;

// The position of the first string that equals `wanted`, or -1.
int strings_find(StringList strings, const char *wanted);

#endif
