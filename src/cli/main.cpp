#include "cli/cli.h"

int main(int argc, char** argv) { return tensorgraft::run_command({argv + (argc > 0 ? 1 : 0), argv + argc}); }
