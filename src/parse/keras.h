// Keras models: the .keras archive, and the older .h5 file.
#ifndef GRAPHCC_PARSE_KERAS_H
#define GRAPHCC_PARSE_KERAS_H

#include "model/model.h"

// The model's constants may borrow from `data`.
Model *keras_parse_model(Context *context, const char *path, const void *data, size_t bytes);

#endif
