// A run's scores are of rows that its model has not seen, in this run or in the one that --init is from.
#pragma once

#include "io/data/fingerprint.h"
#include "io/data/seen_rows.h"
#include "train/plan/flags.h"

namespace ringlet {

// Notes in `data` if many of its rows are equal.
SeenRows rows_to_be_seen(Data& data, const Flags& flags, const DataChecksums& rows);

// Refuses validation or test rows that are among `own`, or among `init`, which may be null.
void require_unseen(const Data& data, const Flags& flags, const DataChecksums& rows, const SeenRows& own,
                    const SeenRows* init);

}  // namespace ringlet
