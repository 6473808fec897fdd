// `ringlet train`, with the cnn and the bundled MNIST as defaults.
#include "models/models.h"
#include "train/program.h"

int main(int argc, char** argv) {
  return ringlet::train_main({.name = "train_mnist",
                              .models = ringlet::builtin_models(),
                              .default_model = "cnn",
                              .default_data = RINGLET_MNIST_DIR},
                             {argv + 1, argv + argc});
}
