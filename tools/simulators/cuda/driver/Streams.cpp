// Streams, events, and the deferred work in them.

#include "tools/simulators/cuda/driver/Driver.h"

#include <utility>

namespace ingot::sim {
namespace {

void checkFlags(unsigned flags, unsigned known) {
  if (flags & ~known)
    fail(CUDA_ERROR_INVALID_VALUE, "the simulator does not know the flags ", Hex{flags & ~known});
}

void refuseIfCaptured(const Event &event) {
  if (event.captured.capture)
    invalidate(*event.captured.capture, CUDA_ERROR_CAPTURED_EVENT,
               "the event was last recorded in a capture");
}

void joinCapture(Stream &stream, const Event &event) {
  const std::shared_ptr<Capture> &theirs = event.captured.capture, &ours = stream.captured.capture;
  if (!theirs)
    invalidate(*ours, CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
               "a capturing stream cannot wait for an event from outside the capture");
  if (theirs->ended)
    fail(CUDA_ERROR_INVALID_VALUE, "the event was last recorded in a capture that has ended");
  if (stream.legacy)
    invalidate(*theirs, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
               "the legacy stream cannot join a capture");
  if (ours && ours != theirs) {
    theirs->invalidated = true;
    invalidate(*ours, CUDA_ERROR_STREAM_CAPTURE_MERGE, "the event belongs to another capture");
  }
  stream.captured.capture = theirs;
  stream.captured.actions.insert(event.captured.actions.begin(), event.captured.actions.end());
}

float elapsedTime(Driver &driver, CUevent start, CUevent end) {
  for (CUevent handle : {start, end}) {
    const Event &event = driver.events[handle];
    refuseIfCaptured(event);
    if (!event.timed || !event.recorded)
      fail(CUDA_ERROR_INVALID_HANDLE, "an event was never recorded, or has timing disabled");
    if (!event.recorded->done)
      fail(CUDA_ERROR_NOT_READY, "nothing has waited for an event yet");
  }
  return std::chrono::duration<float, std::milli>(driver.events[end].recorded->finished -
                                                  driver.events[start].recorded->finished)
      .count();
}

} // namespace

Stream &Driver::stream(CUstream handle) {
  auto number = reinterpret_cast<uintptr_t>(handle);
  if (number > CU_STREAM_PER_THREAD)
    return streams[handle];
  int device = currentDevice();
  if (number != CU_STREAM_PER_THREAD)
    return devices[device].legacy;
  return devices[device]
      .perThread.try_emplace(std::this_thread::get_id(), Stream{device})
      .first->second;
}

std::vector<Stream *> Driver::streamsOf(int device) {
  std::vector<Stream *> result = {&devices[device].legacy};
  for (auto &[thread, stream] : devices[device].perThread)
    result.push_back(&stream);
  for (auto &[handle, stream] : streams.objects)
    if (stream.device == device)
      result.push_back(&stream);
  return result;
}

std::shared_ptr<Work> Driver::submit(Stream &stream, Action action,
                                     const std::shared_ptr<Work> &after) {
  checkHealth(stream.device);
  if (Capture *capture = stream.captured.capture.get()) {
    if (capture->invalidated)
      fail(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error spoiled the stream's capture");
    if (action) {
      stream.captured.actions.insert(capture->actions.size());
      capture->actions.push_back(std::move(action));
    }
    return nullptr;
  }
  auto work = std::make_shared<Work>(Work{stream.device, nextSequence++, std::move(action)});
  auto follow = [&](const std::shared_ptr<Work> &other) {
    if (other && !other->done)
      work->after.push_back(other);
  };
  follow(after);
  follow(stream.last);
  if (stream.legacy) {
    checkLegacyStream(stream.device, /*invalidates=*/true);
    for (Stream *other : streamsOf(stream.device))
      if (other->blocking)
        follow(other->last);
    for (const Stream &orphan : devices[stream.device].orphans)
      if (orphan.blocking)
        follow(orphan.last);
  } else if (stream.blocking) {
    follow(devices[stream.device].legacy.last);
  }
  return stream.last = work;
}

void Driver::finish(const std::shared_ptr<Work> &work) {
  std::map<uint64_t, std::shared_ptr<Work>> due;
  for (std::vector pending = {work}; !pending.empty();) {
    std::shared_ptr<Work> next = std::move(pending.back());
    pending.pop_back();
    if (next && !next->done && due.emplace(next->sequence, next).second)
      pending.insert(pending.end(), next->after.begin(), next->after.end());
  }
  for (auto &[sequence, next] : due) {
    std::optional<Failure> &error = devices[next->device].stickyError;
    try {
      if (next->action && !error)
        next->action();
    } catch (const Failure &finding) {
      error = finding;
      latestFinding = finding.text;
    }
    *next = {next->device, sequence, {}, {}, true, std::chrono::steady_clock::now()};
  }
}

void Driver::finishAll(int device) {
  std::map<uint64_t, std::shared_ptr<Work>, std::greater<>> ends;
  auto add = [&](const Stream &stream) {
    if (stream.last)
      ends[stream.last->sequence] = stream.last;
  };
  for (const Stream *stream : streamsOf(device))
    add(*stream);
  std::ranges::for_each(std::exchange(devices[device].orphans, {}), add);
  // The latest stream goes first, which shows up an order that nothing enforces.
  for (const auto &[sequence, work] : ends)
    finish(work);
}

void Driver::synchronise(Stream &stream) {
  if (stream.captured.capture)
    invalidate(*stream.captured.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
               "a capturing stream cannot be synchronised");
  finish(stream.legacy ? submit(stream, {}) : stream.last);
  checkHealth(stream.device);
}

} // namespace ingot::sim

using namespace ingot::sim;

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  return call(__func__, [&](Driver &driver) {
    int device = driver.currentDevice();
    checkFlags(flags, CU_STREAM_NON_BLOCKING);
    CUstream &result = out(stream);
    result = driver.streams.add({device, !(flags & CU_STREAM_NON_BLOCKING)});
  });
}

CUresult cuStreamDestroy_v2(CUstream stream) {
  return call(__func__, [&](Driver &driver) {
    Stream &state = driver.streams[stream];
    if (std::shared_ptr<Capture> capture = state.captured.capture)
      if (capture->origin == &state)
        driver.endCapture(*capture);
    std::vector<Stream> &orphans = driver.devices[state.device].orphans;
    orphans.push_back(state);
    std::erase_if(orphans, [](const Stream &other) { return !other.last || other.last->done; });
    driver.streams.objects.erase(stream);
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return call(__func__, [&](Driver &driver) { driver.synchronise(driver.stream(stream)); });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return call(__func__, [&](Driver &driver) {
    checkFlags(flags, 0);
    Stream &waiter = driver.stream(stream);
    const Event &state = driver.events[event];
    if (state.captured.capture || (waiter.captured.capture && state.recorded))
      joinCapture(waiter, state);
    driver.submit(waiter, {}, state.recorded);
  });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
  return call(__func__, [&](Driver &driver) {
    out(context) = driver.contextOf(driver.stream(stream).device);
  });
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  return call(__func__, [&](Driver &driver) {
    int device = driver.currentDevice();
    checkFlags(flags, CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING);
    CUevent &result = out(event);
    result = driver.events.add({device, !(flags & CU_EVENT_DISABLE_TIMING)});
  });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return call(__func__, [&](Driver &driver) {
    Event &state = driver.events[event];
    Stream &source = driver.stream(stream);
    if (state.device != source.device)
      fail(CUDA_ERROR_INVALID_HANDLE, "the event belongs to device ", state.device,
           ", but the stream to device ", source.device);
    state.recorded = driver.submit(source, {});
    state.captured = source.captured;
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return call(__func__, [&](Driver &driver) {
    const Event &state = driver.events[event];
    refuseIfCaptured(state);
    driver.finish(state.recorded);
    driver.checkHealth(state.device);
  });
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  return call(__func__,
              [&](Driver &driver) { out(milliseconds) = elapsedTime(driver, start, end); });
}

CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end) {
  return cuEventElapsedTime(milliseconds, start, end);
}

CUresult cuEventDestroy_v2(CUevent event) {
  return call(__func__, [&](Driver &driver) { driver.events.remove(event); });
}
