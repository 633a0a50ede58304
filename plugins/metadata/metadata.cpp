#include "plugins/metadata/metadata.hpp"

namespace rollcall::dns {

void Metadata::on_query(Exchange& exchange) const {
  if (!zones_.contains(exchange.query.question().name)) return;
  if (!view_.empty()) exchange.request.metadata["view/name"] = view_;
  for (const MetadataSource* source : sources_) source->add_metadata(exchange);
}

}  // namespace rollcall::dns
