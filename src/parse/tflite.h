// Reading TensorFlow Lite files. Weights stay views on the mapped file.
#ifndef GRAPHCC_PARSE_TFLITE_H
#define GRAPHCC_PARSE_TFLITE_H

#include "model/model.h"

// What such a file has after its first four bytes.
#define TFLITE_IDENTIFIER "TFL3"
enum { TFLITE_IDENTIFIER_OFFSET = 4 };

// The bytes must outlive the context. `path` names them in messages.
Model *tflite_parse_model(Context *context, const char *path, const void *data, size_t bytes);

#endif
