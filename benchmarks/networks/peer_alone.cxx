// peer_alone MODEL.onnx INPUTS CALLS: runs only ONNX Runtime, and prints its peak memory.
#include "peak_memory.hxx"
#include "peer.hxx"

int main(int, char** arguments) {
  race::Peer peer(arguments[1], race::read_tensors(arguments[2]));
  for (int calls = std::stoi(arguments[3]); calls > 1; --calls) peer.run();
  print_peak_memory();
}
