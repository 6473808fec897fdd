// `ringlet train`, with the cnn and the bundled MNIST as defaults.
#include <ringlet/ringlet.h>

int main(int argc, char** argv) {
  return ringlet::train_main({.name = "train_mnist",
                              .models = ringlet::builtin_models(),
                              .default_model = "cnn",
                              .default_data = ringlet::mnist_folder()},
                             {argv + 1, argv + argc});
}
