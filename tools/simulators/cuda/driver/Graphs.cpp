// Stream capture, what it forbids, and the graphs that it makes.

#include "tools/simulators/cuda/driver/Driver.h"

#include <utility>

namespace ingot::sim {
namespace {

void checkMode(CUstreamCaptureMode mode) {
  if (mode > CU_STREAM_CAPTURE_MODE_RELAXED)
    fail(CUDA_ERROR_INVALID_VALUE, unsigned{mode}, " is not a capture mode");
}

} // namespace

void invalidate(Capture &capture, CUresult code, std::string_view why) {
  capture.invalidated = true;
  fail(code, why);
}

void Driver::refuseIfUnsafeForCaptures() {
  CUstreamCaptureMode own = thisThread().captureMode;
  if (own == CU_STREAM_CAPTURE_MODE_RELAXED)
    return;
  for (const std::shared_ptr<Capture> &capture : captures)
    if (capture->thread == std::this_thread::get_id()
            ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
            : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && own == capture->mode)
      invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                 "the call is unsafe while a stream is capturing");
}

void Driver::checkLegacyStream(int device, bool invalidates) {
  for (Stream *stream : streamsOf(device)) {
    if (stream->blocking && stream->captured.capture) {
      stream->captured.capture->invalidated |= invalidates;
      fail(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
           "the legacy stream cannot be used while a blocking stream is capturing");
    }
  }
}

void Driver::endCapture(Capture &capture) {
  capture.ended = true;
  for (int device = 0; device < std::ssize(devices); ++device)
    for (Stream *stream : streamsOf(device))
      if (stream->captured.capture.get() == &capture)
        stream->captured = {};
  std::erase_if(captures, [&](const auto &other) { return other.get() == &capture; });
}

} // namespace ingot::sim

using namespace ingot::sim;

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
  return call(__func__, [&](Driver &driver) {
    checkMode(mode);
    Stream &origin = driver.stream(stream);
    driver.checkHealth(origin.device);
    if (origin.legacy)
      fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot be captured");
    if (origin.captured.capture)
      fail(CUDA_ERROR_ILLEGAL_STATE, "the stream is capturing already");
    origin.captured = {driver.captures.emplace_back(
        std::make_shared<Capture>(Capture{&origin, mode, std::this_thread::get_id()}))};
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  return call(__func__, [&](Driver &driver) {
    out(graph) = nullptr;
    Stream &origin = driver.stream(stream);
    auto [capture, joined] = origin.captured;
    if (!capture)
      fail(CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
    if (capture->origin != &origin)
      invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED,
                 "the capture began in another stream");
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
        capture->thread != std::this_thread::get_id())
      fail(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "the capture began in another thread");
    driver.endCapture(*capture);
    if (capture->invalidated)
      fail(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error spoiled the capture");
    if (joined.size() != capture->actions.size())
      fail(CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
           "the stream has not waited for all streams that joined its capture");
    *graph = driver.graphs.add(
        {origin.device, std::make_shared<std::vector<Action>>(std::move(capture->actions))});
  });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
  return call(__func__, [&](Driver &driver) {
    const Stream &state = driver.stream(stream);
    if (state.legacy)
      driver.checkLegacyStream(state.device, /*invalidates=*/false);
    const Capture *capture = state.captured.capture.get();
    out(status) = !capture               ? CU_STREAM_CAPTURE_STATUS_NONE
                  : capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                         : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  return call(__func__, [&](Driver &) {
    checkMode(out(mode));
    std::swap(*mode, thisThread().captureMode);
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags) {
  return call(__func__, [&](Driver &driver) {
    driver.currentDevice();
    if (flags)
      fail(CUDA_ERROR_INVALID_VALUE, "the simulator does not know the flags ", Hex{flags});
    CUgraphExec &result = out(executable);
    result = driver.executables.add(driver.graphs[graph]);
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return call(__func__, [&](Driver &driver) {
    Graph &graph = driver.executables[executable];
    Stream &target = driver.stream(stream);
    if (target.captured.capture)
      invalidate(*target.captured.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                 "a graph cannot be launched into a capturing stream");
    if (target.device != graph.device)
      fail(CUDA_ERROR_INVALID_VALUE, "the graph belongs to device ", graph.device,
           ", but the stream to device ", target.device);
    auto replay = [actions = graph.actions] {
      for (const Action &action : *actions)
        action();
    };
    // Launches of one executable graph never overlap.
    graph.lastLaunch = driver.submit(target, replay, graph.lastLaunch);
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return call(__func__, [&](Driver &driver) { driver.graphs.remove(graph); });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return call(__func__, [&](Driver &driver) { driver.executables.remove(executable); });
}
