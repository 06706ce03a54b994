// Cuts signals into blocks, and joins the results.
#include "cli/blocks.h"

#include <stdlib.h>
#include <string.h>

// An input or an output.
typedef struct {
    graphcc_pace pace;
    graphcc_tensor whole, *block;
    int64_t done; // of the whole's positions
} Track;

static int64_t product(const int64_t *sizes, int begin, int end) {
    return begin < end ? sizes[begin] * product(sizes, begin + 1, end) : 1;
}

static void set_length(graphcc_tensor *tensor, const graphcc_tensor *like, int axis,
                       int64_t length) {
    memcpy(tensor->shape, like->shape, sizeof tensor->shape);
    tensor->shape[axis] = length;
}

// Copies between a block and its place in the whole. What is past the end is zeros, or is dropped.
static void move_block(Track *track, const graphcc_tensor *block, size_t item, bool is_input) {
    int axis = track->pace.axis;
    int64_t length = track->whole.shape[axis], count = block->shape[axis];
    size_t row = item * (size_t)product(block->shape, axis + 1, block->rank);
    size_t bytes = row * (size_t)(count < length - track->done ? count : length - track->done);
    if (is_input)
        memset(block->data, 0, block->bytes);
    for (int64_t k = 0; bytes && k < product(block->shape, 0, axis); k++) {
        char *part = (char *)block->data + (size_t)(k * count) * row;
        char *place = (char *)track->whole.data + (size_t)(k * length + track->done) * row;
        memcpy(is_input ? part : place, is_input ? place : part, bytes);
    }
    track->done += count < length - track->done ? count : length - track->done;
}

static size_t item_bytes(const graphcc_tensor *tensor) {
    int64_t count = graphcc_tensor_count(tensor);
    return count ? tensor->bytes / (size_t)count : 0;
}

static Exit cut_input(Job *job, Track *track, int64_t length, graphcc_tensor *input) {
    graphcc_tensor like = track->whole;
    set_length(&like, &track->whole, track->pace.axis, length);
    graphcc_tensor_free(track->block);
    graphcc_status status = graphcc_tensor_new(&like, &track->block, &job->error);
    if (status != GRAPHCC_OK)
        return job_check(job, status);
    *input = *track->block;
    move_block(track, input, item_bytes(input), true);
    return EXIT_DONE;
}

// An output's other sizes are known once a block has run. `block` then owns the whole.
static Exit join_output(Job *job, Track *track, int64_t length, const graphcc_tensor *output) {
    if (!track->block) {
        graphcc_tensor like = *output;
        set_length(&like, output, track->pace.axis, length);
        graphcc_status status = graphcc_tensor_new(&like, &track->block, &job->error);
        if (status != GRAPHCC_OK)
            return job_check(job, status);
        track->whole = *track->block;
    }
    move_block(track, output, item_bytes(&track->whole), false);
    return EXIT_DONE;
}

static Exit run_block(Job *job, Track *tracks, int64_t steps, int64_t all_steps) {
    int64_t period = graphcc_program_stream(job->program).period;
    int inputs = job->summary->input_count;
    Exit exit = EXIT_DONE;
    for (int k = 0; !exit && k < inputs; k++)
        if (tracks[k].pace.axis >= 0)
            exit =
                cut_input(job, &tracks[k], steps * tracks[k].pace.rate / period, &job->inputs[k]);
    if (!exit)
        exit = job_run(job);
    for (int k = 0; !exit && k < job->summary->output_count; k++)
        if (tracks[inputs + k].pace.axis >= 0)
            exit = join_output(job, &tracks[inputs + k],
                               all_steps / period * tracks[inputs + k].pace.rate, &job->outputs[k]);
    return exit;
}

// The length of the signal, along the named size; -1 if the inputs disagree.
static int64_t find_steps(const Job *job, const Track *tracks) {
    int64_t period = graphcc_program_stream(job->program).period, steps = -1;
    for (int k = 0; k < job->summary->input_count; k++) {
        graphcc_pace pace = tracks[k].pace;
        if (pace.axis < 0)
            continue;
        int64_t length = pace.axis < job->inputs[k].rank ? job->inputs[k].shape[pace.axis] : -1;
        steps = steps < 0 ? length * period / pace.rate : steps;
        if (length < 0 || length * period != steps * pace.rate)
            return -1;
    }
    return steps;
}

static Exit run_tracks(Job *job, Track *tracks, int track_count, int count) {
    graphcc_stream stream = graphcc_program_stream(job->program);
    int64_t steps = find_steps(job, tracks), blocks = (steps - 1) / stream.most_block + 1;
    if (steps <= 0)
        return complain(EXIT_FAILED, "%s: the inputs must have one length, other than 0, along %s",
                        job->path, option_value(job->arguments, "--stream"));
    Exit exit = EXIT_DONE;
    progress_begin(&job->progress, "running", 100);
    for (int64_t block = 0; !exit && block < count * blocks; block++) {
        int64_t left = steps - block % blocks * stream.most_block;
        for (int k = 0; left == steps && k < track_count; k++)
            tracks[k].done = 0;
        left = left < stream.least_block ? stream.least_block : left;
        exit = run_block(job, tracks, left < stream.most_block ? left : stream.most_block, steps);
        job->progress.done = (int)(100 * block / (count * blocks));
    }
    progress_end(&job->progress);
    return exit;
}

Exit run_in_blocks(Job *job, int count) {
    int inputs = job->summary->input_count, all = inputs + job->summary->output_count;
    Track *tracks = allocate_or_exit(all, sizeof *tracks);
    for (int k = 0; k < all; k++) {
        const graphcc_value *value = k < inputs ? graphcc_program_input(job->program, k)
                                                : graphcc_program_output(job->program, k - inputs);
        tracks[k].pace = graphcc_program_pace(job->program, value);
        if (k < inputs)
            tracks[k].whole = job->inputs[k];
    }
    Exit exit = run_tracks(job, tracks, all, count);
    for (int k = 0; k < all; k++) {
        job->owned = grow_or_exit(job->owned, job->owned_count, sizeof(graphcc_tensor *));
        job->owned[job->owned_count++] = tracks[k].block;
        if (k >= inputs && tracks[k].block)
            job->outputs[k - inputs] = tracks[k].whole;
    }
    free(tracks);
    return exit;
}
