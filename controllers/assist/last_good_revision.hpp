#pragma once

#include "controllers/assist/members.hpp"

namespace rollcall::controllers::assist {

/// The revision that all of a set's members were last ready on together, or "". Under OnDelete the set's
/// `status.currentRevision` does not tell, so each such revision is given a rising number in an annotation.
///
/// If this finds a new one, it plans to mark it.
std::string settle_last_good_revision(const Members& members, Plan& plan);

}  // namespace rollcall::controllers::assist
