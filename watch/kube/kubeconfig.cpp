#include <filesystem>

#include <nlohmann/json.hpp>

#include "base/base64.hpp"
#include "base/os/files.hpp"
#include "base/text.hpp"
#include "watch/kube/access.hpp"
#include "watch/objects/field.hpp"
#include "watch/yaml/document.hpp"

namespace rollcall::watch::kube {
namespace {

struct ConfigFile {
  std::string path;
  Document tree;
  std::shared_ptr<const LineIndex> lines;

  /// Runs `read`, and adds the file and line to any error about a field.
  template <typename Read>
  auto reading(const Read& read) const {
    try {
      return read(Field(*tree));
    } catch (const FieldError& error) {
      throw InputError({path, lines->line_of(error.path())}, error.what());
    }
  }
};

std::string decode_base64(const Field& field) {
  auto bytes = from_base64(field.text());
  if (!bytes) field.fail("is not valid base64");
  return std::move(*bytes);
}

std::string path_in(const Field& field, const std::string& config_path) {
  return field.text().empty() ? "" : std::filesystem::absolute(path_beside(config_path, field.string())).string();
}

/// Reads the field `NAME-data`, or else the file that the field `NAME` refers to.
InlineOrFile read_inline_or_file(const Field& parent, const std::string& name, const std::string& config_path) {
  if (const Field data = parent[name + "-data"]; !data.text().empty()) return {decode_base64(data)};
  InlineOrFile material{"", path_in(parent[name], config_path)};
  try {
    material.load();
  } catch (const InputError& error) {
    parent[name].fail(error.what());
  }
  return material;
}

void refuse(const Field& parent, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (parent[name].present() && parent[name].json() != Json("")) parent[name].fail("is not supported");
  }
}

void read_cluster(Access& access, const Field& cluster, const std::string& config_path) {
  try {
    if (const std::string_view url = cluster["proxy-url"].text(); !url.empty()) access.proxy = Proxy::parse(url);
  } catch (const InputError& error) {
    cluster["proxy-url"].fail(error.what());
  }
  try {
    access.server = Url::parse(cluster["server"].required().text());
  } catch (const InputError& error) {
    cluster["server"].fail(error.what());
  }
  access.tls_server_name = cluster["tls-server-name"].text();
  access.verify = !cluster["insecure-skip-tls-verify"].flag();
  access.authorities = read_inline_or_file(cluster, "certificate-authority", config_path);
}

Json describe_cluster(const Access& access) {
  return {{"server", access.server.to_string()},
          {"tls-server-name", access.tls_server_name},
          {"insecure-skip-tls-verify", !access.verify},
          {"certificate-authority-data", to_base64(access.authorities.load())}};
}

ExecPlugin read_plugin(const Field& exec, const Access& access, const std::string& config_path,
                       Environment environment) {
  const std::string api_version(exec["apiVersion"].required().choice(
      {"client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"}));
  if (exec["interactiveMode"].text() == "Always")
    exec["interactiveMode"].fail("Always is not supported, because a server has no terminal");

  // A bare name is looked up in PATH.
  const Field command = exec["command"].required();
  const bool is_path = command.text().find('/') != std::string_view::npos;
  std::vector<std::string> arguments{is_path ? path_in(command, config_path) : command.string()};
  for (const Field& argument : exec["args"].items()) arguments.push_back(argument.string());

  for (const Field& variable : exec["env"].items())
    environment.set(variable["name"].string(), variable["value"].string());
  Json request{{"apiVersion", api_version}, {"kind", "ExecCredential"}, {"spec", {{"interactive", false}}}};
  if (exec["provideClusterInfo"].flag()) request["spec"]["cluster"] = describe_cluster(access);
  environment.set("KUBERNETES_EXEC_INFO", request.dump());
  return {api_version, arguments, environment.variables(), exec["installHint"].string()};
}

void read_user(Access& access, const Field& user, const std::string& config_path, const Environment& environment) {
  refuse(user, {"auth-provider", "username", "as", "as-groups", "as-uid"});
  // Field's own error would quote the value, which is a secret.
  if (user["token"].present() && !user["token"].is_text()) user["token"].fail("expected text (put it in quotes)");
  access.token = {user["token"].string(), path_in(user["tokenFile"], config_path)};
  access.certificate = read_inline_or_file(user, "client-certificate", config_path);
  access.key = read_inline_or_file(user, "client-key", config_path);
  if ((access.certificate == InlineOrFile{}) != (access.key == InlineOrFile{})) {
    user.fail("client-certificate and client-key must be given together");
  }
  if (user["exec"].present()) access.plugin = read_plugin(user["exec"], access, config_path, environment);
}

class Configs {
 public:
  explicit Configs(const std::vector<std::string>& paths) : names_(join(paths, ", ")) {
    for (const std::string& path : paths) {
      const auto documents = parse_documents(read_text_file(path, 16 << 20), path);
      if (!documents.empty()) files_.push_back({path, documents.front().root.share(), documents.front().lines});
    }
  }

  std::string current_context() const {
    for (const ConfigFile& file : files_) {
      std::string name = file.reading([](const Field& root) { return root["current-context"].string(); });
      if (!name.empty()) return name;
    }
    throw InputError({names_}, "no current-context is set; name a context");
  }

  /// Calls `read` with the first context, cluster or user of that name, and the path of its file.
  void with(const std::string& noun, const std::string& name,
            const std::function<void(const Field&, const std::string&)>& read) const {
    for (const ConfigFile& file : files_) {
      const bool found = file.reading([&](const Field& root) {
        const auto entries = root[noun + "s"].items();
        const auto entry =
            std::find_if(entries.begin(), entries.end(), [&](const Field& e) { return e["name"].text() == name; });
        if (entry != entries.end()) read((*entry)[noun], file.path);
        return entry != entries.end();
      });
      if (found) return;
    }
    throw InputError({names_}, "there is no " + noun + " named " + quote(name));
  }

 private:
  std::string names_;
  std::vector<ConfigFile> files_;
};

}  // namespace

Access access_from_kubeconfigs(const std::vector<std::string>& files, const std::string& context,
                               const Environment& environment) {
  const Configs configs(files);
  Access access;
  std::string cluster;
  std::string user;
  configs.with("context", context.empty() ? configs.current_context() : context, [&](const Field& field, const auto&) {
    cluster = field["cluster"].required().text();
    user = field["user"].text();
    access.home_namespace = field["namespace"].text("default");
  });
  configs.with("cluster", cluster, [&](const Field& field, const auto& path) { read_cluster(access, field, path); });
  if (!user.empty()) {
    configs.with("user", user,
                 [&](const Field& field, const auto& path) { read_user(access, field, path, environment); });
  }
  return access;
}

}  // namespace rollcall::watch::kube
