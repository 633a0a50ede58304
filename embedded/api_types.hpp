#pragma once

#include "watch/objects/field.hpp"
#include "watch/objects/packed_document.hpp"
#include "watch/source.hpp"

// Nearly every line of this layer is about the API's objects, so their types go by their short names here.
namespace rollcall::embedded {

using watch::ApiRequest;
using watch::ApiResult;
using watch::Cascade;
using watch::Change;
using watch::Document;
using watch::Field;
using watch::FieldError;
using watch::Gone;
using watch::Health;
using watch::Json;
using watch::Key;
using watch::Kind;
using watch::KindInfo;
using watch::Labels;
using watch::Meta;
using watch::Object;
using watch::Observer;
using watch::Owner;
using watch::PackedDocument;
using watch::Pod;
using watch::Port;
using watch::Ref;
using watch::Selector;
using watch::Service;
using watch::Source;
using watch::WatchSpec;

}  // namespace rollcall::embedded
