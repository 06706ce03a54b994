// Grows a chain, and keeps count of its bytes and its time.
#include "tiling/chain.h"

#include <math.h>

#include "base/integer.h"
#include "target/cost.h"

enum { TRANSFORM_ROWS = 4 }; // of Winograd's patch

static const Window uncut = {.along = UNCUT};

Chain *chain_new(const Survey *survey) {
    Chain *chain = NEW(survey->pool->context, Chain, 1);
    chain->survey = survey;
    chain->demands = NEW(survey->pool->context, Demand, survey->pool->tensor_count);
    return chain;
}

bool chain_exports(const Chain *chain, const Tensor *tensor) {
    return tensor->role != TENSOR_INTERNAL || chain->survey->lives[tensor->id].last > chain->last ||
           tensor == chain->survey->sites.items[chain->last].node->nest.output;
}

bool chain_holds(const Chain *chain, const Tensor *tensor) {
    return chain->survey->lives[tensor->id].first >= chain->first && !chain_exports(chain, tensor);
}

int64_t chain_overlap(const Chain *chain, int cut, Window window) {
    bool slides = chain->cutting.slides && cut == chain->cutting.count - 1;
    return slides && window.along != UNCUT ? larger(window_span(window) - window.step, 0) : 0;
}

static bool is_modest(Window window) {
    return window.step <= MAX_TENSOR_ELEMENTS && window.low >= -MAX_TENSOR_ELEMENTS &&
           window.high <= MAX_TENSOR_ELEMENTS;
}

// What a load reads while its nest computes a window of an axis.
static Window window_of_load(const Access *load, Window axis, Axes divisible) {
    FOR_EACH (link, load->links) {
        if (link.axis != axis.along || !(divisible & axis_bit(link.coordinate)) ||
            axis.step * link.factor % link.divisor)
            continue;
        Window window = {link.coordinate, axis.step * link.factor / link.divisor,
                         floor_divide(axis.low * link.factor + link.low, link.divisor),
                         floor_divide(axis.high * link.factor + link.high, link.divisor)};
        return is_modest(window) ? window : uncut;
    }
    return uncut;
}

static Window window_union(Window a, Window b) {
    if (a.along != b.along || a.step != b.step)
        return uncut;
    return (Window){a.along, a.step, smaller(a.low, b.low), larger(a.high, b.high)};
}

static void add_demand(Chain *chain, const Access *load, const ChainMember *reader) {
    Demand *demand = &chain->demands[load->tensor->id];
    bool is_new = demand->stamp != chain->stamp;
    if (is_new)
        *demand = (Demand){.stamp = chain->stamp};
    Axes divisible = chain->survey->lives[load->tensor->id].divisible;
    for (int cut = 0; cut < chain->cutting.count; cut++) {
        Window window = window_of_load(load, reader->axes[cut], divisible);
        Window both = is_new ? window : window_union(demand->windows[cut], window);
        demand->is_sealed |= demand->has_writer && both.along != demand->windows[cut].along;
        demand->windows[cut] = both;
        if (window.along != UNCUT)
            divisible &= ~axis_bit(window.along);
    }
}

// Widens a window to the blocks that a writer stores whole.
static void align_to_blocks(const Access *store, Window *window) {
    const Link *link = link_to(store, window->along);
    if (!link || !link->is_block)
        return;
    window->low = link->low + floor_divide(window->low - link->low, link->factor) * link->factor;
    window->high = link->low + round_up(window->high + 1 - link->low, link->factor) - 1;
}

// Readies the windows for a writer. Those of a tensor that is needed afterwards leave nothing out.
static bool settle(Chain *chain, const Access *store, Demand *demand) {
    const Tensor *tensor = store->tensor;
    demand->has_writer = true;
    for (int cut = 0; cut < chain->cutting.count; cut++) {
        Window *window = &demand->windows[cut];
        if (chain->first == chain->last && chain->cutting.cuts[cut].is_reduced)
            continue;
        if (chain_exports(chain, tensor)) {
            if (window->along == UNCUT)
                return false;
            window->low = smaller(window->low, 0);
            window->high = larger(window->high, window->low + window->step - 1);
        }
        align_to_blocks(store, window);
        int64_t overlap = chain_overlap(chain, cut, *window);
        if (overlap)
            chain->lead = larger(chain->lead, ceil_divide(window->low + overlap, window->step));
        chain->has_overlap |= cut == chain->cutting.count - 1 && window->along != UNCUT &&
                              window_span(*window) > window->step;
    }
    return true;
}

// A routine's weights come in panels, which a tile cannot start in the middle of.
static bool suits_routine(const Node *node, Window axis) {
    if (!has_weights(node) || axis.along != node->nest.kept - 1)
        return true;
    return axis.step % GK_PANEL == 0 && axis.low % GK_PANEL == 0;
}

// Finds the window of an axis that stores a window of the output.
static bool window_of_writer(const Site *site, Window stored, Window *axis) {
    const Link *link = link_to(&site->store, stored.along);
    *axis = uncut;
    if (!link || link->axis == NO_AXIS)
        return true;
    *axis = (Window){link->axis, stored.step / link->factor,
                     ceil_divide(stored.low - link->high, link->factor),
                     floor_divide(stored.high - link->low, link->factor)};
    axis->high = larger(axis->high, axis->low);
    return stored.step % link->factor == 0 && is_modest(*axis) && suits_routine(site->node, *axis);
}

static double count_places(const Chain *chain, int number) {
    const Nest *nest = &chain->survey->sites.items[chain->last].node->nest;
    Cut cut = chain->cutting.cuts[number];
    Size extent = cut.is_reduced ? nest->box.at[cut.along] : nest->output->shape.at[cut.along];
    return (double)ceil_divide(extent->high, cut.step);
}

// The points of some of a member's axes in one tile.
static double tile_points(const Chain *chain, const Nest *nest, const ChainMember *member,
                          Axes axes) {
    double points = count_points(nest, axes);
    for (const Window *axis = member->axes; axis < member->axes + chain->cutting.count; axis++)
        if (axis->along != UNCUT && (axes & axis_bit(axis->along)))
            points *= fmin((double)window_span(*axis) / (double)nest->box.at[axis->along]->high, 1);
    return points;
}

static bool can_stay_transformed(const Chain *chain, const Node *node, const ChainMember *member) {
    int column = node->nest.kept - 1;
    for (const Window *axis = member->axes; axis < member->axes + chain->cutting.count; axis++)
        if (axis->along >= column ||
            (axis->along >= column - 2 && window_span(*axis) < TRANSFORM_ROWS))
            return false;
    return true;
}

// Counts what is computed twice, loops too short for vectors, and weights that each tile reads.
static void count_cycles(Chain *chain, const Site *site, const ChainMember *member) {
    const Node *node = site->node;
    const Nest *nest = &node->nest;
    const Routine *routine = node->tuning ? node->tuning->routine : NULL;
    if (routine && routine->is_transform && !member->is_transformed)
        routine = routine->refines;
    bool has_patches = routine && routine->has_patches;
    double rows = routine ? tile_points(chain, nest, member, first_axes(nest->kept - 1)) : 1;
    double cycles = count_points(nest, ~(Axes)0) * point_cycles(nest->pool, routine, rows);
    for (int cut = 0; cut < chain->cutting.count; cut++) {
        Window axis = member->axes[cut];
        double places = count_places(chain, cut);
        if (axis.along == UNCUT) {
            cycles *= places;
            continue;
        }
        int64_t span = window_span(axis);
        if (has_patches && axis.along >= nest->kept - 3)
            span = round_up(span, TRANSFORM_ROWS);
        cycles *= fmin((double)span / (double)axis.step, places);
        if ((site->contiguous & axis_bit(axis.along)) ||
            (node->tuning && axis.along == nest->kept - 2))
            cycles *= 1 + 8 / (double)span;
    }
    chain->work_cycles += cycles;
    chain->tile_cycles += CALL_CYCLES;
    if (has_weights(node)) {
        Expr weights = tuned_weights(&node->nest);
        chain->tile_cycles += tile_points(chain, nest, member, weights->axes) *
                              dtype_bytes(weights->dtype) * (has_patches ? 4 : 1) /
                              CACHE_BYTES_PER_CYCLE;
    }
}

static int64_t window_bytes(const Chain *chain, const Tensor *tensor, const Window *windows) {
    int64_t bytes = dtype_bytes(tensor->dtype);
    for (int coordinate = 0; coordinate < tensor->shape.rank; coordinate++) {
        int64_t size = tensor->shape.at[coordinate]->high;
        for (int cut = 0; cut < chain->cutting.count; cut++)
            size = windows[cut].along == coordinate ? window_span(windows[cut]) : size;
        bytes = saturating_multiply(bytes, size);
    }
    return bytes;
}

// Counts a tensor whose first writer has just joined. False if its window is absurdly large.
static bool count_bytes(Chain *chain, const Tensor *tensor, const Demand *demand) {
    if (!chain_holds(chain, tensor)) {
        chain->lasting_bytes += workspace_bytes_of(tensor);
        return true;
    }
    int64_t bytes = window_bytes(chain, tensor, demand->windows);
    if (bytes > MAX_TENSOR_ELEMENTS)
        return false;
    for (int at = chain->first; at <= chain->survey->lives[tensor->id].last; at++)
        chain->temporary_bytes[chain->last - at] += block_bytes(bytes);
    int cut = chain->cutting.count - 1;
    int64_t overlap = chain_overlap(chain, cut, demand->windows[cut]);
    int64_t carried = overlap ? bytes / window_span(demand->windows[cut]) * overlap : 0;
    chain->lasting_bytes += block_bytes(carried);
    chain->tile_cycles += overlap ? 2 * (CALL_CYCLES + (double)carried / CACHE_BYTES_PER_CYCLE) : 0;
    return true;
}

// Adds the node at `first`, whose output has its windows.
static bool add_member(Chain *chain) {
    const Site *site = &chain->survey->sites.items[chain->first];
    const Node *node = site->node;
    const Tensor *output = node->nest.output;
    const Demand *demand = &chain->demands[output->id];
    int slot = chain->last - chain->first;
    ChainMember *member = &chain->members[slot];
    for (int cut = 0; cut < chain->cutting.count; cut++) {
        Cut own = chain->cutting.cuts[cut];
        member->stored[cut] = demand->windows[cut];
        member->stored[cut].low += chain_overlap(chain, cut, demand->windows[cut]);
        if (slot == 0 && own.is_reduced)
            member->axes[cut] = (Window){own.along, own.step, 0, own.step - 1};
        else if (!window_of_writer(site, member->stored[cut], &member->axes[cut]))
            return false;
    }
    member->is_transformed = has_transform(node) && chain->cutting.keeps_transforms &&
                             can_stay_transformed(chain, node, member);
    chain->has_transforms |= member->is_transformed;
    chain->temporary_bytes[slot] =
        member->is_transformed ? site->scratch_bytes : site->direct_scratch_bytes;
    count_cycles(chain, site, member);
    FOR_EACH (load, site->loads)
        add_demand(chain, &load, member);
    return chain->survey->lives[output->id].first < chain->first ||
           count_bytes(chain, output, demand);
}

bool chain_start(Chain *chain, int last, const Cutting *cutting) {
    const Site *site = &chain->survey->sites.items[last];
    const Nest *nest = &site->node->nest;
    if (!site->can_join)
        return false;
    chain->cutting = *cutting;
    chain->first = chain->last = last;
    chain->lead = chain->lasting_bytes = 0;
    chain->work_cycles = chain->tile_cycles = 0;
    chain->has_overlap = chain->has_transforms = false;
    Demand *demand = &chain->demands[nest->output->id];
    *demand = (Demand){.stamp = ++chain->stamp};
    for (int number = 0; number < cutting->count; number++) {
        Cut cut = cutting->cuts[number];
        demand->windows[number] =
            cut.is_reduced ? uncut : (Window){cut.along, cut.step, 0, cut.step - 1};
    }
    if (!settle(chain, &site->store, demand) || !add_member(chain))
        return false;
    if (cutting->count && cutting->cuts[cutting->count - 1].is_reduced) {
        double totals = tile_points(chain, nest, chain->members, first_axes(nest->kept));
        chain->lasting_bytes += block_bytes(llround(totals) * dtype_bytes(nest->body->dtype));
        chain->tile_cycles += totals / 2;
        demand->is_sealed = true;
    }
    return true;
}

bool chain_extend(Chain *chain) {
    if (chain->first == 0 || chain->last - chain->first + 1 == MAX_CHAIN)
        return false;
    const Site *site = &chain->survey->sites.items[--chain->first];
    if (!site->can_join)
        return false;
    const Tensor *output = site->node->nest.output;
    Demand *demand = &chain->demands[output->id];
    return demand->stamp == chain->stamp && !demand->is_sealed &&
           settle(chain, &site->store, demand) && add_member(chain);
}

bool chain_walk(Chain *chain, int first, int last, const Cutting *cutting) {
    bool is_possible = chain_start(chain, last, cutting);
    while (is_possible && chain->first > first)
        is_possible = chain_extend(chain);
    return is_possible;
}

int64_t chain_temporary_bytes(const Chain *chain) {
    int64_t peak = 0;
    for (int slot = 0; slot <= chain->last - chain->first; slot++)
        peak = larger(peak, chain->temporary_bytes[slot]);
    return peak;
}

int64_t chain_bytes(const Chain *chain) {
    return chain->survey->sites.items[chain->first].live_bytes + chain->lasting_bytes +
           chain_temporary_bytes(chain);
}

double chain_cycles(const Chain *chain) {
    double tiles = 1;
    for (int cut = 0; cut < chain->cutting.count; cut++)
        tiles *=
            count_places(chain, cut) + (cut == chain->cutting.count - 1 ? (double)chain->lead : 0);
    return chain->work_cycles + chain->tile_cycles * tiles;
}
