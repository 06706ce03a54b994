// Finds attention: a product, the softmax of its rows, and the product of that with values.
#ifndef GRAPHCC_ANALYSIS_ATTENTION_H
#define GRAPHCC_ANALYSIS_ATTENTION_H

#include "analysis/uses.h"

// In terms of the variables of the last product, whose one reduced axis runs over the keys.
typedef struct {
    const Nest *scores; // the first product
    Tuple place;        // each of its kept variables
    Expr logit;         // what the softmax takes, of that product's accumulator
    Expr value;
    bool zeroes_nan; // a row of NaN, as when every key is hidden, counts as zeros
    NodeList nodes;  // all that it is made of but the last product; nothing else reads them
} Attention;

// Looks through the rounding of the softmax to a narrow float.
bool match_attention(const Node *last, const Uses *uses, Attention *attention);

// A condition of constants alone, without which the logit is minus infinity. Adding minus infinity
// counts as hiding a score, whatever that is.
Expr visible_keys(Expr logit);

#endif
