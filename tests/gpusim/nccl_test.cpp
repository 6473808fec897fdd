// The stand-in for NCCL, between three processes with a GPU each.
#include <gmock/gmock.h>
#include <nccl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <functional>
#include <set>

#include "tests/gpusim/device_array.h"

namespace {

using testing::HasSubstr;
using Floats = std::vector<float>;

constexpr int kRanks = 3;

struct Rank {
  int number;
  ncclUniqueId id;
  ncclComm_t comm = nullptr;
  cudaStream_t stream = nullptr;

  int next() const { return (number + 1) % kRanks; }
  int previous() const { return (number + kRanks - 1) % kRanks; }

  ncclResult_t join(int device) {
    cudaSetDevice(device);
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    return ncclCommInitRank(&comm, kRanks, id, number);
  }

  void pass_on(const float* out, size_t out_count, float* in, size_t in_count) const {
    ncclGroupStart();
    ncclSend(out, out_count, ncclFloat, next(), comm, stream);
    ncclRecv(in, in_count, ncclFloat, previous(), comm, stream);
    EXPECT_EQ(ncclGroupEnd(), ncclSuccess);
  }

  cudaGraphExec_t capture(const std::function<void()>& calls) const {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    calls();
    cudaStreamEndCapture(stream, &graph);
    EXPECT_EQ(cudaGraphInstantiate(&executable, graph), cudaSuccess);
    cudaGraphDestroy(graph);
    return executable;
  }
};

// Runs `body` in a process for each rank. Returns "" if all succeed, and otherwise what they printed.
std::string failure_of_processes(const std::function<void(Rank&)>& body) {
  ncclUniqueId id;
  ncclGetUniqueId(&id);
  std::FILE* log = std::tmpfile();
  std::fflush(stdout);
  std::set<pid_t> children;
  for (int number = 0; number < kRanks; ++number) {
    if (const pid_t child = fork(); child != 0) {
      children.insert(child);
      continue;
    }
    dup2(fileno(log), STDERR_FILENO);
    Rank rank{number, id};
    body(rank);
    std::fflush(stdout);
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  std::string failure;
  for (int status = 0; !children.empty();) {
    children.erase(wait(&status));
    if (status == 0) continue;
    failure = "a rank failed\n";
    for (const pid_t child : children) kill(child, SIGKILL);
  }
  std::fseek(log, 0, SEEK_SET);
  for (int c = 0; !failure.empty() && (c = std::fgetc(log)) != EOF;) failure += static_cast<char>(c);
  std::fclose(log);
  return failure;
}

std::string failure_of(const std::function<void(Rank&)>& body) {
  return failure_of_processes([&](Rank& rank) {
    ASSERT_EQ(rank.join(rank.number), ncclSuccess);
    body(rank);
    EXPECT_EQ(ncclCommDestroy(rank.comm), ncclSuccess);
  });
}

void expect_success(const std::function<void(Rank&)>& body) { EXPECT_EQ(failure_of(body), ""); }

Floats ramp(size_t count, float start, float slope = 1) {
  Floats values(count);
  for (size_t index = 0; index < count; ++index) values[index] = start + slope * index;
  return values;
}

TEST(Nccl, GroupedSendsAndReceivesGoRoundTheRing) {
  expect_success([](Rank& rank) {
    constexpr size_t kCount = 200'001;  // More than a channel holds.
    const DeviceArray<float> out(ramp(kCount, rank.number));
    const DeviceArray<float> in(kCount);
    ncclGroupStart();
    rank.pass_on(out.data(), 1, in.data(), 1);
    rank.pass_on(out.data() + 1, kCount - 1, in.data() + 1, kCount - 1);
    EXPECT_TRUE(std::isnan(in.to_host()[0])) << "nothing is queued before the outermost group ends";
    ncclGroupEnd();
    EXPECT_EQ(in.to_host(), ramp(kCount, rank.previous()));
  });
}

TEST(Nccl, CollectivesWorkInPlace) {
  expect_success([](Rank& rank) {
    const DeviceArray<float> odd(ramp(7, rank.number));
    ncclAllReduce(odd.data(), odd.data(), 7, ncclFloat, ncclSum, rank.comm, rank.stream);
    EXPECT_EQ(odd.to_host(), ramp(7, 3, 3));

    const DeviceArray<float> whole(ramp(6, rank.number));
    float* own = whole.data() + 2 * rank.number;
    ncclReduceScatter(whole.data(), own, 2, ncclFloat, ncclMax, rank.comm, rank.stream);
    ncclAllGather(own, whole.data(), 2, ncclFloat, rank.comm, rank.stream);
    EXPECT_EQ(whole.to_host(), ramp(6, 2));
  });
}

TEST(Nccl, CollectivesTakeBytesIntegersAndBf16) {
  expect_success([](Rank& rank) {
    const DeviceArray<uint8_t> bytes(std::vector<uint8_t>(5, rank.number));
    ncclBroadcast(bytes.data(), bytes.data(), 5, ncclUint8, 1, rank.comm, rank.stream);
    EXPECT_EQ(bytes.to_host(), std::vector<uint8_t>(5, 1));

    const DeviceArray<int64_t> integers(std::vector<int64_t>{(int64_t{1} << 40) - rank.number});
    const DeviceArray<int64_t> total(std::vector<int64_t>{0});
    ncclReduce(integers.data(), total.data(), 1, ncclInt64, ncclSum, 2, rank.comm, rank.stream);
    EXPECT_EQ(total.to_host()[0], rank.number == 2 ? (int64_t{3} << 40) - 3 : 0);

    constexpr uint16_t kOne = 0x3F80;
    constexpr uint16_t kThree = 0x4040;
    const DeviceArray<uint16_t> halves(std::vector<uint16_t>(4, kOne));
    ncclAllReduce(halves.data(), halves.data(), 4, ncclBfloat16, ncclSum, rank.comm, rank.stream);
    EXPECT_EQ(halves.to_host(), std::vector<uint16_t>(4, kThree));
  });
}

TEST(Nccl, CallsReplayInAGraph) {
  expect_success([](Rank& rank) {
    const DeviceArray<float> values(Floats{1});
    cudaGraphExec_t graph = rank.capture(
        [&] { ncclAllReduce(values.data(), values.data(), 1, ncclFloat, ncclSum, rank.comm, rank.stream); });
    for (int replay = 0; replay < 2; ++replay) cudaGraphLaunch(graph, rank.stream);
    EXPECT_EQ(values.to_host()[0], 9);
    cudaGraphExecDestroy(graph);
  });
}

TEST(Nccl, CommunicationGoesOnWhileAHostWaitsElsewhere) {
  std::array<int, 2> pipe_ends{};
  ASSERT_EQ(pipe(pipe_ends.data()), 0);
  expect_success([&](Rank& rank) {
    const DeviceArray<float> values(Floats{1});
    ncclAllReduce(values.data(), values.data(), 1, ncclFloat, ncclSum, rank.comm, rank.stream);
    char signal = 0;
    EXPECT_TRUE(rank.number != 0 || read(pipe_ends[0], &signal, 1) == 1);
    EXPECT_EQ(values.to_host()[0], 3);
    EXPECT_TRUE(rank.number != 1 || write(pipe_ends[1], &signal, 1) == 1);
  });
}

TEST(Nccl, APollingRankLearnsOfALostPeer) {
  const auto body = [](Rank& rank) {
    rank.join(rank.number);
    if (rank.number != 0) return;
    const DeviceArray<float> value(1);
    ncclRecv(value.data(), 1, ncclFloat, 1, rank.comm, rank.stream);
    ncclResult_t error = ncclSuccess;
    while (error == ncclSuccess && cudaStreamQuery(rank.stream) == cudaErrorNotReady)
      ncclCommGetAsyncError(rank.comm, &error);
    EXPECT_EQ(error, ncclRemoteError);
    ncclCommAbort(rank.comm);
  };
  EXPECT_EQ(failure_of_processes(body), "");
}

TEST(Nccl, TwoRanksOnOneDeviceAreRefusedUnlessTheirHostIdsDiffer) {
  EXPECT_EQ(failure_of_processes([](Rank& rank) { EXPECT_EQ(rank.join(rank.number / 2), ncclInvalidUsage); }), "");
  const auto as_separate_hosts = [](Rank& rank) {
    setenv("NCCL_HOSTID", std::to_string(rank.number).c_str(), 1);
    EXPECT_EQ(rank.join(0), ncclSuccess);
  };
  EXPECT_EQ(failure_of_processes(as_separate_hosts), "");
}

TEST(Nccl, VisibleDevicesAreRenumberedButKeepTheirIdentity) {
  const auto body = [](Rank& rank) {
    setenv("CUDA_VISIBLE_DEVICES", (std::to_string(rank.next()) + ",7,0").c_str(), 1);
    int count = 0;
    cudaDeviceProp device{};
    cudaGetDeviceCount(&count);
    cudaGetDeviceProperties(&device, 0);
    EXPECT_EQ(count, 1);
    EXPECT_EQ(std::string(device.uuid.bytes, 16), "gpusim-device-0" + std::to_string(rank.next()));
    EXPECT_EQ(rank.join(0), ncclSuccess);
  };
  EXPECT_EQ(failure_of_processes(body), "");
}

TEST(Nccl, BadArgumentsAreRefused) {
  expect_success([](Rank& rank) {
    const DeviceArray<float> value(1);
    EXPECT_EQ(ncclSend(value.data(), 1, ncclFloat, kRanks, rank.comm, rank.stream), ncclInvalidArgument);
    EXPECT_EQ(ncclSend(value.data(), 1, ncclFloat, rank.number, rank.comm, rank.stream), ncclInvalidUsage);
    EXPECT_EQ(ncclGroupEnd(), ncclInvalidUsage);
  });
}

// What goes wrong when every rank does `mistake` with six floats.
std::string failure_with(const std::function<void(Rank&, float*)>& mistake) {
  return failure_of([&](Rank& rank) {
    const DeviceArray<float> values(ramp(6, 0));
    mistake(rank, values.data());
  });
}

TEST(NcclMistake, AnUngroupedRingDeadlocks) {
  const auto mistake = [](Rank& rank, float* values) {
    ncclSend(values, 1, ncclFloat, rank.next(), rank.comm, rank.stream);
    ncclRecv(values + 1, 1, ncclFloat, rank.previous(), rank.comm, rank.stream);
  };
  EXPECT_THAT(failure_with(mistake), HasSubstr("among 3 ranks that all wait for each other"));
}

TEST(NcclMistake, CountsMustMatch) {
  EXPECT_THAT(failure_with([](Rank& rank, float* values) { rank.pass_on(values, 2, values + 3, 3); }),
              testing::ContainsRegex("do not match.*a message of 2 f32.*a message of 3 f32"));
}

TEST(NcclMistake, AGroupsBuffersMustNotOverlap) {
  EXPECT_THAT(failure_with([](Rank& rank, float* values) { rank.pass_on(values, 2, values + 1, 2); }),
              HasSubstr("overlap"));
}

TEST(NcclMistake, BuffersMustBeLargeEnough) {
  const auto mistake = [](Rank& rank, float* values) {
    ncclAllGather(values, values, 3, ncclFloat, rank.comm, rank.stream);
  };
  EXPECT_THAT(failure_with(mistake), HasSubstr("out of bounds: ncclAllGather"));
}

TEST(NcclMistake, InPlaceMeansTheOwnSlice) {
  const auto mistake = [](Rank& rank, float* values) {
    ncclReduceScatter(values, values, 2, ncclFloat, ncclSum, rank.comm, rank.stream);
  };
  EXPECT_THAT(failure_with(mistake), HasSubstr("ncclReduceScatter in place"));
}

TEST(NcclMistake, AnotherStreamMustWaitForTheResult) {
  const auto mistake = [](Rank& rank, float* values) {
    ncclAllReduce(values, values, 3, ncclFloat, ncclSum, rank.comm, rank.stream);
    cudaMemcpy(values + 3, values, 3 * sizeof(float), cudaMemcpyDeviceToDevice);
  };
  EXPECT_THAT(failure_with(mistake), testing::ContainsRegex("race between streams.*by ncclAllReduce"));
}

TEST(NcclMistake, AllRanksCaptureOrNone) {
  const auto mistake = [](Rank& rank, float* values) {
    const auto sum = [&] { ncclAllReduce(values, values, 3, ncclFloat, ncclSum, rank.comm, rank.stream); };
    if (rank.number == 0) sum();
    if (rank.number != 0) cudaGraphLaunch(rank.capture(sum), rank.stream);
  };
  EXPECT_THAT(failure_with(mistake), testing::ContainsRegex("do not match.*in a graph"));
}

TEST(NcclMistake, GraphsMustGoBeforeTheirCommunicator) {
  const auto mistake = [](Rank& rank, float* values) { rank.capture([&] { rank.pass_on(values, 1, values + 1, 1); }); };
  EXPECT_THAT(failure_with(mistake), HasSubstr("ncclCommDestroy waits for a graph"));
}

}  // namespace
