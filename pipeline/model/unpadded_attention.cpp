// Attention over sentences laid end to end, for a CPU: what flash attention's `varlen` kernel is
// on a GPU. One head of one sentence fits in the cache, so it is a few small matrix products.
// Scores are held as [keys, queries], which makes the softmax a walk down whole vectors.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#ifdef __AVX__
constexpr int LANES = 8;
#else
constexpr int LANES = 4;
#endif
// A product is made in tiles of this many rows and columns, which stay in registers.
constexpr int TILE_ROWS = 4, TILE = 2 * LANES;

typedef float Floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int Ints __attribute__((vector_size(4 * LANES)));

static int whole_tiles(int count) { return (count + TILE - 1) / TILE * TILE; }

struct Matrix {
    float* data;
    int rows, columns;
    long row_stride, column_stride;

    float& at(int row, int column) const { return data[row * row_stride + column * column_stride]; }
    Floats& lanes(int row, int column) const { return *(Floats*)(data + row * row_stride + column); }
    Matrix transposed() const { return {data, columns, rows, column_stride, row_stride}; }
};

// Working memory for one thread. Its matrices have room for whole tiles.
struct Scratch {
    std::vector<float> memory;
    long used = 0;

    Matrix matrix(int rows, int columns) {
        Matrix made{memory.data() + used, rows, columns, whole_tiles(columns), 1};
        used += whole_tiles(rows) * made.row_stride;
        return made;
    }

    // The matrix with its rows in whole tiles, copied only if they are not.
    Matrix tiled(Matrix from) {
        if (from.column_stride == 1 && from.columns % TILE == 0) return from;
        Matrix to = matrix(from.rows, from.columns);
        std::memset(to.data, 0, to.rows * to.row_stride * sizeof(float));
        for (int column = 0; column < to.columns; column++)
            for (int row = 0; row < to.rows; row++)
                to.data[row * to.row_stride + column] = from.at(row, column);
        return to;
    }

    Matrix product(Matrix a, Matrix b) {
        Matrix c = matrix(a.rows, b.columns);
        b = tiled(b);
        for (int row = 0; row < c.rows; row += TILE_ROWS)
            for (int column = 0; column < c.columns; column += TILE) {
                Floats sums[TILE_ROWS][2] = {};
                const float* rows[TILE_ROWS];
                for (int r = 0; r < TILE_ROWS; r++) rows[r] = &a.at(std::min(row + r, a.rows - 1), 0);
                for (int inner = 0; inner < a.columns; inner++) {
                    Floats left = b.lanes(inner, column), right = b.lanes(inner, column + LANES);
                    for (int r = 0; r < TILE_ROWS; r++) {
                        sums[r][0] += rows[r][inner * a.column_stride] * left;
                        sums[r][1] += rows[r][inner * a.column_stride] * right;
                    }
                }
                for (int r = 0; r < TILE_ROWS; r++) {
                    c.lanes(row + r, column) = sums[r][0];
                    c.lanes(row + r, column + LANES) = sums[r][1];
                }
            }
        return c;
    }
};

static void store(Matrix to, Matrix from) {
    for (int row = 0; row < to.rows; row++)
        std::memcpy(&to.at(row, 0), &from.at(row, 0), to.columns * sizeof(float));
}

// e to the x, for x up to 0: a power of two, times a Taylor series in what is left over.
// It is 0 far below 0, which keeps slow subnormal numbers out of the products.
static Floats exponential(Floats x) {
    Ints power = __builtin_convertvector(x * 1.44269504f - 0.5f, Ints);
    Floats rest = x - __builtin_convertvector(power, Floats) * 0.69314718f, series = {};
    for (float term : {1 / 720.f, 1 / 120.f, 1 / 24.f, 1 / 6.f, 1 / 2.f, 1.f, 1.f})
        series = series * rest + term;
    return x < -40 ? Floats{} : series * (Floats)((power + 127) << 23);
}

// How much each query attends to each key, as [keys, queries].
static Matrix attention_weights(Scratch& scratch, Matrix query, Matrix key, bool causal) {
    Matrix weights = scratch.product(key, query.transposed());
    float scale = 1 / std::sqrt(float(query.columns));
    for (int first = 0; first < query.rows; first += LANES) {
        Floats highest = weights.lanes(0, first), total = {};
        Ints place;
        for (int lane = 0; lane < LANES; lane++) place[lane] = causal ? first + lane : key.rows;
        for (int k = 0; k < key.rows; k++) {
            Floats& score = weights.lanes(k, first);
            score = place < k ? Floats{} - INFINITY : score;
            highest = score > highest ? score : highest;
        }
        for (int k = 0; k < key.rows; k++)
            total += weights.lanes(k, first) = exponential((weights.lanes(k, first) - highest) * scale);
        for (int k = 0; k < key.rows; k++) weights.lanes(k, first) *= 1 / total;
    }
    return weights;
}

// A tensor of [tokens, channels].
struct Rows {
    float* data;
    long stride;
};

struct Batch {
    const int *query_offsets, *key_offsets;
    int sentences, longest, heads, head_width, causal, threads;
};

// One head of one sentence, as matrices within the batch's tensors.
struct Head {
    const Batch& batch;
    int sentence, head;

    Matrix part(Rows rows, const int* offsets, int place) const {
        float* first = rows.data + offsets[sentence] * rows.stride + place * batch.head_width;
        return {first, offsets[sentence + 1] - offsets[sentence], batch.head_width, rows.stride, 1};
    }
    Matrix queries(Rows rows) const { return part(rows, batch.query_offsets, head); }
    Matrix keys(Rows rows) const { return part(rows, batch.key_offsets, head); }
    Matrix values(Rows rows) const { return part(rows, batch.key_offsets, batch.heads + head); }
};

template <typename Work>
static void for_each_head(const Batch& batch, Work work) {
#pragma omp parallel num_threads(batch.threads)
    {
        static thread_local Scratch scratch;
        long length = whole_tiles(batch.longest);
        scratch.memory.resize(length * (2 * length + 8 * whole_tiles(batch.head_width)));
#pragma omp for schedule(dynamic)
        for (int sentence = 0; sentence < batch.sentences; sentence++)
            for (int head = 0; head < batch.heads; head++) {
                scratch.used = 0;
                work(Head{batch, sentence, head}, scratch);
            }
    }
}

extern "C" void forward(const Batch* batch, Rows query, Rows key_value, Rows context) {
    for_each_head(*batch, [&](Head head, Scratch& scratch) {
        Matrix weights =
            attention_weights(scratch, head.queries(query), head.keys(key_value), batch->causal);
        store(head.queries(context), scratch.product(weights.transposed(), head.values(key_value)));
    });
}

extern "C" void backward(const Batch* batch, Rows query, Rows key_value, Rows d_context,
                         Rows d_query, Rows d_key_value) {
    for_each_head(*batch, [&](Head head, Scratch& scratch) {
        Matrix q = head.queries(query), k = head.keys(key_value), d_out = head.queries(d_context);
        Matrix weights = attention_weights(scratch, q, k, batch->causal);
        store(head.values(d_key_value), scratch.product(weights, d_out));
        // The weights' gradient, which the loop turns into the scores'.
        Matrix d_scores = scratch.product(head.values(key_value), d_out.transposed());
        float scale = 1 / std::sqrt(float(q.columns));
        for (int first = 0; first < q.rows; first += LANES) {
            Floats mean = {};
            for (int row = 0; row < k.rows; row++)
                mean += weights.lanes(row, first) * d_scores.lanes(row, first);
            for (int row = 0; row < k.rows; row++)
                d_scores.lanes(row, first) =
                    (d_scores.lanes(row, first) - mean) * weights.lanes(row, first) * scale;
        }
        store(head.keys(d_key_value), scratch.product(d_scores, q));
        store(head.queries(d_query), scratch.product(d_scores.transposed(), k));
    });
}
