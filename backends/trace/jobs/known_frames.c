#include "backends/trace/jobs/known_frames.h"

#include "model/wait_names.h"

#define NATIVE NULL
#define ANY_FILE ""
#define OWN_FILE "*" /* any file for which frame_is_own() is true */

/*
 * The first row that fits a frame counts. `file` must start at a folder boundary of the frame's
 * path. `functions` has names between spaces, and a name may start or end with `*`.
 */
// clang-format off
static const struct known_frame {
    enum frame_meaning meaning;
    const char *file, *functions;
} known_frames[] = {
    /* Collectives, in PyTorch and in the many libraries that wrap them under the same names */
    {MEANS_PEERS, ANY_FILE, "all_reduce allreduce all_gather allgather all_to_all alltoall "
        "reduce_scatter barrier monitored_barrier " ACCELERATE_BARRIER " " JAX_BARRIER},
    {MEANS_FOLLOWING, ANY_FILE, "broadcast_object_list broadcast_tensor_dict broadcast_pyobj bcast"},
    {MEANS_FOLLOWING, "torch/distributed/distributed_c10d.py", "broadcast recv*"},
    {MEANS_PEERS, "torch/distributed/distributed_c10d.py",
        "all_* reduce* gather* scatter* send* batch_isend_irecv"},
    {MEANS_PEERS, "torch/nn/parallel/distributed.py", "_sync_buffers _sync_module_buffers"},
    {MEANS_PEERS, "horovod/", "synchronize"},
    {MEANS_FOLLOWING, "shm_broadcast.py", "*"},
    {MEANS_BLOCKED_FOR_PEERS, NATIVE, "c10d::Reducer::*"},
    {MEANS_FOLLOWING, NATIVE, "MPI_Bcast PMPI_Bcast MPI_Recv PMPI_Recv MPI_Probe PMPI_Probe "
        "MPI_Mprobe PMPI_Mprobe"},
    {MEANS_PAUSE, NATIVE, "ncclCommInit* mcclCommInit* HcclCommInit* MPI_Init* PMPI_Init*"},
    {MEANS_PEERS, NATIVE, "c10d::Work::wait c10d::ProcessGroup* c10d::TCPStore::* gloo::* "
        "c10d::broadcast_coalesced nccl* mccl* cncl* Hccl* ccl::* MPI_All* PMPI_All* MPI_Barrier "
        "PMPI_Barrier MPI_Wait* PMPI_Wait* MPI_Reduce* PMPI_Reduce* MPI_Gather* PMPI_Gather* "
        "MPI_Scatter* PMPI_Scatter* MPI_Send* PMPI_Send* MPI_Ssend PMPI_Ssend"},

    /* Cards: CUDA, HIP, MACA, MUSA, Level Zero and Synapse, then CANN and Cambricon */
    {MEANS_CARD, NATIVE, "*StreamSynchronize* *DeviceSynchronize* *EventSynchronize* "
        "*CtxSynchronize* zeEventHostSynchronize zeCommandQueueSynchronize cudaMemcpy* cuMemcpy* "
        "hipMemcpy* mcMemcpy* musaMemcpy* aclrtSynchronize* aclrtMemcpy* cnrtQueueSync "
        "cnrtSyncDevice at::native::_local_scalar_dense_cuda"},
    /* The backward pass on a card runs on another thread, and the main thread waits here. */
    {MEANS_CARD, NATIVE, "torch::autograd::ReadyQueue::pop"},
    {MEANS_CARD, "torch/", "synchronize"},
    {MEANS_CARD, "torch_*", "synchronize"},
    {MEANS_CARD, "jax/", "block_until_ready"},
    {MEANS_LAUNCHING, NATIVE, "*LaunchKernel* *KernelLaunch* *GraphLaunch*"},

    /* Data loaders */
    {MEANS_DATA, "torch/utils/data/dataloader.py", "__next__"},
    {MEANS_DATA, "tensorflow/python/data/", "__next__"},
    {MEANS_DATA, "nvidia/dali/", "__next__"},
    {MEANS_DATA, "paddle/io/", "__next__"},
    {MEANS_DATA, "mindspore/dataset/", "__next__"},
    {MEANS_DATA, "ray/data/", "iter_batches"},

    /* Waits that healthy programs stay in for days */
    {MEANS_LAUNCHER, "torch/multiprocessing/spawn.py", "join"},
    {MEANS_QUEUE, "queue.py", "get"},
    {MEANS_QUEUE, "multiprocessing/queues.py", "get"},
    {MEANS_QUEUE, "multiprocessing/connection.py", "recv recv_bytes"},
    {MEANS_LISTENING, "socket.py", "accept"},
    {MEANS_LISTENING, "socketserver.py", "serve_forever"},
    {MEANS_LISTENING, "asyncio/", "run_forever"},
    {MEANS_LISTENING, "zmq/", "poll recv*"},
    {MEANS_FORK, "multiprocessing/process.py", "_bootstrap"},
    {MEANS_IDLE, "multiprocessing/", "join wait poll get put next map starmap apply worker"},
    {MEANS_IDLE, "concurrent/futures/", "result* wait as_completed shutdown"},
    {MEANS_IDLE, "threading.py", "wait wait_for join acquire _shutdown"},
    {MEANS_IDLE, "subprocess.py", "wait communicate"},
    {MEANS_IDLE, "selectors.py", "select"},

    /* Start-up, compilation, checkpoints and evaluation */
    {MEANS_PAUSE, "<frozen importlib.*", "*"},
    {MEANS_PAUSE, "torch/distributed/", "init_process_group new_group"},
    {MEANS_PAUSE, "torch/distributed/checkpoint/", "*"},
    {MEANS_PAUSE, "torch/serialization.py", "save"},
    {MEANS_PAUSE, "torch/_dynamo/convert_frame.py", "*"},
    {MEANS_PAUSE, "torch/_inductor/", "compile_fx*"},
    {MEANS_PAUSE, "torch/utils/cpp_extension.py", "*"},
    {MEANS_PAUSE, "triton/runtime/autotuner.py", "_bench"},
    /* These are a part of each step, or contain all steps. */
    {MEANS_NOTHING, OWN_FILE, "*gradient_checkpoint* *activation_checkpoint* train* *_train* "
        "_maybe_log_save_evaluate"},
    {MEANS_PAUSE, OWN_FILE, "save* _save* *_save *_save_* *_checkpoint *_ckpt eval* *_eval* validate "
        "validation* *_validation* compile compile_* *_compile *warmup* from_pretrained "
        "load_dataset *download*"},
};

static const char standard_library[] =
    "torch/* asyncio/* collections/* concurrent/* ctypes/* encodings/* http/* importlib/* json/* "
    "logging/* multiprocessing/* pathlib* re/* urllib/* zipfile* _compression.py codecs.py "
    "contextlib.py copy.py functools.py genericpath.py gzip.py os.py pickle.py posixpath.py queue.py "
    "random.py re.py runpy.py selectors.py shutil.py socket.py socketserver.py ssl.py subprocess.py "
    "tarfile.py tempfile.py threading.py";

static const char training_functions[] =
    "*train* *epoch* *next_batch* *get_batch* *load_batch* *fetch_batch* *loader*";
// clang-format on

static bool fits(const char *pattern, size_t size, const char *name, size_t length)
{
    bool any_start = *pattern == '*', any_end = size > 1 && pattern[size - 1] == '*';
    pattern += any_start;
    size -= (size_t)any_start + any_end;
    if (size > length)
        return false;
    if (any_start && any_end)
        return memmem(name, length, pattern, size) != NULL;
    return (any_start || any_end || size == length) &&
           memcmp(any_start ? name + length - size : name, pattern, size) == 0;
}

static bool is_listed(const char *patterns, const char *name, size_t length)
{
    for (const char *end; *patterns; patterns = end + (*end == ' ')) {
        end = strchrnul(patterns, ' ');
        if (fits(patterns, (size_t)(end - patterns), name, length))
            return true;
    }
    return false;
}

/* A library that is run from its source folder has a longer path. */
static bool is_in_file(const struct frame_parts *frame, const char *file)
{
    size_t size = strcspn(file, "*");
    const char *found = memmem(frame->file, frame->file_length, file, size);
    return found && (found == frame->file || found[-1] == '/');
}

struct frame_parts frame_parts_of(const struct shown_frame *frame)
{
    const char *end = frame->name + frame->length;
    const char *gap = memmem(frame->name, (size_t)frame->length, " (", 2);
    if (frame->kind != FRAME_PYTHON || !gap)
        return (struct frame_parts){frame->name, end, (size_t)frame->length};
    const char *dot = memrchr(frame->name, '.', (size_t)(gap - frame->name));
    const char *function = dot ? dot + 1 : frame->name, *file = gap + 2;
    const char *colon = memrchr(file, ':', (size_t)(end - file));
    return (struct frame_parts){function, file, (size_t)(gap - function),
                                (size_t)((colon ? colon : end - 1) - file)};
}

bool frame_is_own(const struct frame_parts *frame)
{
    /* The code of `python -c` and of a notebook's cell has a file name such as <string>. */
    if (frame->file_length && *frame->file == '<')
        return !starts_with(frame->file, "<frozen ");
    return frame->file_length && !is_listed(standard_library, frame->file, frame->file_length) &&
           !memmem(frame->file, frame->file_length, "/torch/", strlen("/torch/"));
}

enum frame_meaning frame_meaning_of(const struct frame_parts *frame)
{
    array_each(known, known_frames) {
        if ((known->file == NATIVE) != (frame->file_length == 0))
            continue;
        bool is_own_row = known->file && equals(known->file, OWN_FILE);
        if ((!known->file || (is_own_row ? frame_is_own(frame) : is_in_file(frame, known->file))) &&
            is_listed(known->functions, frame->function, frame->function_length))
            return known->meaning;
    }
    return MEANS_NOTHING;
}

/* A library's names prove nothing: Ray Train's main thread waits in a queue while another trains.
 */
bool frame_suggests_training(const struct frame_parts *frame)
{
    const char *slash = memrchr(frame->file, '/', frame->file_length);
    if (slash && *frame->file != '/')
        return false;
    return is_listed(training_functions, frame->function, frame->function_length) ||
           starts_with(slash ? slash + 1 : frame->file, "train");
}
