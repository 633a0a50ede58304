#pragma once

#include "watch/objects/field.hpp"
#include "watch/source.hpp"

// Nearly every line of this layer is about the API's objects, so their types go by their short names here.
namespace rollcall::controllers {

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
using watch::Meta;
using watch::Observer;
using watch::Owner;
using watch::Pod;
using watch::Ref;
using watch::Selector;
using watch::Source;
using watch::WatchSpec;

}  // namespace rollcall::controllers
