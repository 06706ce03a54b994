// What the GPU routines share: finding the roles of a nest's axes, and bundling those.
#ifndef GRAPHCC_ROUTINES_GPU_SPREAD_H
#define GRAPHCC_ROUTINES_GPU_SPREAD_H

#include "ir/axes.h"
#include "schedule/grid.h"

enum { RUN = 4 }; // the elements that a thread reads or writes with one instruction

// The nest with as few divisions as can be, and no guard: its terms are masked instead. A product
// stays one if its factors can take the masks. With `avoids_branches` all loads are clamped, so
// that they can be shared.
Nest unguarded(const Nest *source, bool avoids_branches);

// The load of the body that reads the most cells, among those of run-time tensors if `at_run_time`
// and there is one. NULL if there is no load.
Expr widest_load(const Nest *nest, Expr e, bool at_run_time);
// Whether a step along the axis is a step of one element, in what `e` mostly reads.
bool runs_along(const Nest *nest, Expr e, int axis);

// The moving axes among `axes`, in the order of the store; and the reduced ones, in the order of
// the input.
AxisList kept_order(const Nest *nest, Axes axes);
AxisList term_order(const Nest *nest);
static inline int last_axis(AxisList list) { return list.count ? list.at[list.count - 1] : -1; }

// Whether `axis`, which may be -1, is made of whole runs of so many points.
bool has_runs(const Nest *nest, int axis, int64_t span);
// Makes `axis` count such runs, and appends to the nest and to `lanes` an axis for the points of
// one.
void add_lanes(Nest *nest, int axis, int64_t span, AxisList *lanes);
// The nest on stand-ins, with an axis for each list. No other axis may matter.
Nest bundled(const Nest *source, const AxisList *lists, int count, int kept);
Size count_along(const Nest *nest, AxisList axes);

void add_setting(Grid *grid, const char *name, Size value);
// `lists` has the axes of each of the hook's parameters. Unless `run_axis` is -1, it has runs along
// that.
void add_hook(Grid *grid, const char *name, const Nest *source, Expr value, bool stores,
              const AxisList *lists, int count, int run_axis);

// The axes of a matrix product: both factors move along a batch, the left along rows, and the right
// along columns.
typedef struct {
    AxisList batches, rows, columns, terms;
    Expr left, right;
} Roles;
// False unless the nest is a product that is large enough for tiles.
bool find_product_roles(const Nest *nest, Roles *roles);

bool suits_gpu_attention(const struct Attention *attention);

#endif
