#include "cli/trace.h"

#include "cli/json.h"
#include "formats/atomic_file.h"

namespace tensorgraft::cli {

void write_trace(const Profile& profile, const std::string& path) {
  Json events = Json::array();
  for (const Profile::Event& event : profile.events) {
    const Profile::Step& step = profile.steps[event.step];
    events.push(Json::object({{"name", step.type},
                              {"ph", "X"},
                              {"ts", event.start * 1e6},
                              {"dur", event.seconds * 1e6},
                              {"pid", 1},
                              {"tid", 1},
                              {"args", Json::object({{"node", step.name}, {"device", step.device}})}}));
  }
  AtomicFile file(path);
  file.append(Json::object({{"traceEvents", events}}).text());
  file.commit();
}

}  // namespace tensorgraft::cli
