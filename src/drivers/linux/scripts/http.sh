# A file of curl's options keeps tokens and passwords off its command line.
options=$1 body=$2
. lib/basics.sh
make_scratch
use_proxy
export no_proxy="localhost,127.0.0.1,::1,${no_proxy:-${NO_PROXY-}}"
cd "$scratch" || exit
printf '%s\n' "$options" >options
printf %s "$body" >body
: >reply
if status=$(curl -q -gsS --proto =http,https -K options -o reply -w '%{http_code} %{redirect_url}' 2>problem); then
  section status; echo "$status"
  section body; tr -d '\000' <reply
else
  section body; cat problem
fi
