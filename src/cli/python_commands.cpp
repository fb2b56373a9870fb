// The commands that need Python's libraries. The package's entry point runs them and never gets here, so
// these only list them in the help, and tell a user of the C++ program alone where to find them.

#include "cli/command.h"

namespace tensorgraft::cli {

std::vector<Command> python_commands() {
  return {{.name = "chat",
           .summary = "Talk with a language model, from a file, a folder or the Hugging Face Hub",
           .examples = {"chat HuggingFaceTB/SmolLM2-135M-Instruct"},
           .extra = "text"},
          {.name = "transcribe",
           .summary = "Write down the speech in a sound file, with Whisper",
           .examples = {"transcribe openai/whisper-small talk.mp3"},
           .extra = "text"},
          {.name = "serve",
           .summary = "Serve a model over HTTP",
           .examples = {"serve model.onnx --port 8000"},
           .extra = "serve"}};
}

}  // namespace tensorgraft::cli
