#pragma once

namespace ringlet {

// Aborts a job that may have lost a host. After a plain MPI_Abort the ranks would end, but Open MPI's launcher would
// wait for that host's daemon, and the daemon for it, until TCP gives up a quarter of an hour later.
void abort_across_hosts(int status);

}  // namespace ringlet
