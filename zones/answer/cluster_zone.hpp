#pragma once

#include "dns/pipeline/handler.hpp"
#include "dns/pipeline/metadata.hpp"
#include "dns/pipeline/search_path.hpp"
#include "dns/pipeline/zone_source.hpp"
#include "dns/wire/zone_list.hpp"
#include "zones/answer/answer_options.hpp"
#include "zones/catalog/catalog.hpp"

namespace rollcall::zones {

/// `kubernetes`: answers from the catalog, without locking or allocating.
class ClusterZone final : public dns::Handler,
                          public dns::SearchPathSource,
                          public dns::MetadataSource,
                          public dns::ZoneSource {
 public:
  static constexpr std::string_view source_name = "kubernetes";
  /// Zones must leave room for the longest name that we put in front of them in an SOA.
  static constexpr size_t max_zone_size = dns::max_name_size - 11;

  /// If `catalog` holds ServiceImports, `home` is the local cluster's catalog, which identifies the clients.
  ClusterZone(std::shared_ptr<const Catalog> catalog, AnswerOptions options,
              std::shared_ptr<const Catalog> home = nullptr)
      : catalog_(std::move(catalog)), home_(home ? std::move(home) : catalog_), options_(std::move(options)) {}

  dns::Outcome serve(const dns::Question& question, dns::Exchange& exchange) const override;
  void prefetch(std::span<const dns::NameView> names, const dns::WorkerContext& worker) const override;
  /// The cluster's part of the search list that the kubelet gives the pod at a client's address.
  dns::SearchPath search_path() const override;
  void add_metadata(dns::Exchange& exchange) const override;
  std::vector<dns::Name> transferable_zones() const override;
  uint32_t serial_of(dns::NameView /*zone*/) const override { return catalog_->transfer_snapshot()->serial(); }
  std::optional<dns::ZoneCopy> copy_zone(dns::NameView zone, dns::Exchange& exchange) const override;

  const std::shared_ptr<const Catalog>& catalog() const { return catalog_; }
  const AnswerOptions& options() const { return options_; }

 private:
  std::shared_ptr<const Catalog> catalog_;
  std::shared_ptr<const Catalog> home_;
  AnswerOptions options_;
};

}  // namespace rollcall::zones
