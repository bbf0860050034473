set -e
. lib/job-records.sh
lock_jobs
case $(job_state "$jobs/$1") in exited | lost) forget "$jobs/$1" ;; esac
