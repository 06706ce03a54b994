// What is live between two nodes does not depend on how the others are split. So each section of
// nodes is weighed alone, and dynamic programming finds the best sequence of sections.
#include "tiling/search.h"

#include <math.h>

#include "base/integer.h"
#include "ir/fold.h"
#include "routines/routine.h"
#include "tiling/chain.h"

enum {
    MAX_SLOWDOWN = 16,   // no chain is worth more than this many times its nodes' time
    FREE_CYCLES = 20000, // unless it is as brief as this
    MAX_CUT_CHOICES = 6,
    MIN_CUT_TERMS = 4,
    MAX_NODES_FOR_TWO_CUTS = 600, // of cuts, which take most of the search's time
};

// One way to run the nodes from `first` up to some last one. With no cuts, there is just one.
typedef struct {
    int first;
    int64_t bytes;
    double cycles;
    const Cutting *cutting;
} Section;
typedef LIST(Section) SectionList;

// The sections that end at one node. Of those of one length, none beats another in both ways.
typedef struct {
    bool has_chains;
    SectionList by_length[MAX_CHAIN];
} Ending;

struct Splitter {
    const Survey *survey;
    Context *context;
    Chain *chain;
    Ending *endings;
    double *cycles_before; // of the unsplit nodes before each position
    int64_t whole_peak;
};

static void offer(Splitter *splitter, int last, Section section) {
    SectionList *sections = &splitter->endings[last].by_length[last - section.first];
    FOR_EACH (known, *sections)
        if (known.bytes <= section.bytes && known.cycles <= section.cycles)
            return;
    int kept = 0;
    FOR_EACH (known, *sections)
        if (known.bytes < section.bytes || known.cycles < section.cycles)
            sections->items[kept++] = known;
    sections->count = kept;
    section.cutting = duplicate(splitter->context, section.cutting, 1, sizeof *section.cutting);
    PUSH(splitter->context, *sections, section);
}

static void offer_chains(Splitter *splitter, int last, const Cutting *cutting) {
    Chain *chain = splitter->chain;
    if (!chain_start(chain, last, cutting))
        return;
    while (chain_extend(chain) && chain_temporary_bytes(chain) < splitter->whole_peak) {
        double whole = splitter->cycles_before[last + 1] - splitter->cycles_before[chain->first];
        Section section = {chain->first, chain_bytes(chain), chain_cycles(chain), cutting};
        if (section.cycles <= whole * MAX_SLOWDOWN + FREE_CYCLES)
            offer(splitter, last, section);
    }
}

// Tries the cuts with and without sliding and Winograd, where those make a difference.
static void offer_variants(Splitter *splitter, int last, Cutting cutting) {
    for (int slides = 0; slides <= 1; slides++) {
        cutting.slides = slides;
        cutting.keeps_transforms = true;
        offer_chains(splitter, last, &cutting);
        cutting.keeps_transforms = false;
        if (splitter->chain->has_transforms)
            offer_chains(splitter, last, &cutting);
        if (!splitter->chain->has_overlap)
            return;
    }
}

static Cutting with_cut(Cutting cutting, Cut cut, int64_t step) {
    cut.step = step;
    cutting.cuts[cutting.count++] = cut;
    return cutting;
}

// Ends a cutting with ever longer steps of one more cut, whose `step` is its whole extent.
static void offer_steps(Splitter *splitter, int last, Cutting outer, Cut cut) {
    for (int64_t power = 1; power < cut.step; power *= 2) {
        int64_t even = ceil_divide(cut.step, ceil_divide(cut.step, power + power / 2));
        offer_variants(splitter, last, with_cut(outer, cut, power));
        if (even > power && even < cut.step)
            offer_variants(splitter, last, with_cut(outer, cut, even));
    }
}

static void offer_two(Splitter *splitter, int last, Cutting before, Cut outer, Cut inner) {
    for (int64_t step = 1; step < outer.step && inner.is_reduced >= outer.is_reduced; step *= 4)
        offer_steps(splitter, last, with_cut(before, outer, step), inner);
}

// The cuts that a nest allows, outermost first, each as one step of its whole extent.
// The integer routines take their terms in duos, and all at once.
static int list_cuts(const Survey *survey, const Node *node, Cut *cuts) {
    const Nest *nest = &node->nest;
    const Tensor *output = nest->output;
    int count = 0;
    for (int k = 0; k < output->shape.rank && count < MAX_CUT_CHOICES; k++)
        if (survey->lives[output->id].divisible & axis_bit(k))
            cuts[count++] = (Cut){false, k, output->shape.at[k]->high};
    if (node->tuning && node->tuning->routine->is_integer)
        return count;
    for (int axis = nest->kept; axis < nest->box.rank && count < MAX_CUT_CHOICES; axis++)
        if (nest->box.at[axis]->high >= MIN_CUT_TERMS)
            cuts[count++] = (Cut){true, axis, nest->box.at[axis]->high};
    return count;
}

// Tries each cut alone, and then singly and two at once after those before it have come down to
// steps of one.
static void find_chains(Splitter *splitter, int last) {
    const Survey *survey = splitter->survey;
    const Site *site = &survey->sites.items[last];
    if (splitter->endings[last].has_chains || !site->can_join)
        return;
    splitter->endings[last].has_chains = true;
    Cut cuts[MAX_CUT_CHOICES];
    int count = list_cuts(survey, site->node, cuts);
    Cutting before = {0};
    for (int k = 0; k < count; k++) {
        if (k > 0)
            offer_steps(splitter, last, (Cutting){0}, cuts[k]);
        if (before.count == MAX_CUTS)
            continue;
        offer_steps(splitter, last, before, cuts[k]);
        bool takes_two =
            survey->sites.count <= MAX_NODES_FOR_TWO_CUTS && before.count < MAX_CUTS - 1;
        for (int other = k + 1; other < count && takes_two; other++) {
            offer_two(splitter, last, before, cuts[k], cuts[other]);
            offer_two(splitter, last, before, cuts[other], cuts[k]);
        }
        before = with_cut(before, cuts[k], 1);
    }
}

static int64_t whole_bytes(const Site *site) {
    return site->live_bytes + site->new_bytes + site->scratch_bytes;
}

// Offers a node as it is, and without Winograd. Returns its time as it is.
static double offer_whole(Splitter *splitter, int position) {
    const Site *site = &splitter->survey->sites.items[position];
    Chain *chain = splitter->chain;
    Cutting as_it_is = {.keeps_transforms = true}, direct = {0};
    bool is_known = chain_start(chain, position, &as_it_is);
    double cycles = is_known ? chain_cycles(chain) : 0;
    offer(splitter, position, (Section){position, whole_bytes(site), cycles, &as_it_is});
    if (is_known && chain->has_transforms && chain_start(chain, position, &direct))
        offer(splitter, position,
              (Section){position,
                        whole_bytes(site) - site->scratch_bytes + site->direct_scratch_bytes,
                        chain_cycles(chain), &direct});
    return cycles;
}

Splitter *splitter_new(const Survey *survey) {
    Context *context = survey->pool->context;
    Splitter *splitter = NEW(context, Splitter, 1);
    *splitter = (Splitter){.survey = survey,
                           .context = context,
                           .chain = chain_new(survey),
                           .endings = NEW(context, Ending, survey->sites.count),
                           .cycles_before = NEW(context, double, survey->sites.count + 1)};
    FOR_EACH (site, survey->sites) {
        splitter->cycles_before[site_at + 1] =
            splitter->cycles_before[site_at] + offer_whole(splitter, site_at);
        splitter->whole_peak = larger(splitter->whole_peak, whole_bytes(&site));
    }
    return splitter;
}

// The best way found to run the nodes before a position.
typedef struct {
    int64_t peak; // never below the budget
    double cycles;
    Section section; // its last
} Best;

// Finds the least peak from the budget up. If that is the budget, the result is also the quickest.
static Best *find_best(Splitter *splitter, int64_t budget) {
    const Survey *survey = splitter->survey;
    Best *best = NEW(splitter->context, Best, survey->sites.count + 1);
    best[0].peak = budget;
    int longest = 1; // of the sections that could take in a node which is over the budget
    FOR_EACH (site, survey->sites) {
        Best *here = &best[site_at + 1];
        here->peak = INT64_MAX;
        here->cycles = INFINITY;
        longest = whole_bytes(&site) > budget ? MAX_CHAIN : (int)larger(longest - 1, 1);
        if (longest > 1)
            find_chains(splitter, site_at);
        for (int length = 0; length < (longest > 1 ? MAX_CHAIN : 1); length++) {
            FOR_EACH (section, splitter->endings[site_at].by_length[length]) {
                Best next = {larger(best[section.first].peak, section.bytes),
                             best[section.first].cycles + section.cycles, section};
                if (next.peak != here->peak ? next.peak < here->peak : next.cycles < here->cycles)
                    *here = next;
            }
        }
    }
    return best;
}

static Node *build_section(Splitter *splitter, Section section, int last) {
    Node *node = splitter->survey->sites.items[last].node;
    if (section.first == last && section.cutting->keeps_transforms)
        return node;
    if (section.first == last) {
        fold_data(tuned_weights(&node->nest)->tensor);
        return without_transform(node);
    }
    ENSURE(splitter->context, chain_walk(splitter->chain, section.first, last, section.cutting));
    return chain_group(splitter->chain, true);
}

NodeList split_within(Splitter *splitter, int64_t *budget) {
    int count = splitter->survey->sites.count;
    const Best *best = find_best(splitter, *budget);
    while (best[count].peak > best[0].peak)
        best = find_best(splitter, best[count].peak);
    LIST(int) ends = {0};
    for (int end = count; end > 0; end = best[end].section.first)
        PUSH(splitter->context, ends, end);
    NodeList nodes = {0};
    *budget = 0;
    for (int k = ends.count - 1; k >= 0; k--) {
        Section section = best[ends.items[k]].section;
        PUSH(splitter->context, nodes, build_section(splitter, section, ends.items[k] - 1));
        *budget = larger(*budget, section.bytes);
    }
    return nodes;
}
