// The `ringlet` command: every subcommand, for the networks that come with Ringlet.
#include <ringlet/ringlet.h>

int main(int argc, char** argv) {
  return ringlet::ringlet_main("ringlet", ringlet::builtin_models(), {argv + 1, argv + argc});
}
