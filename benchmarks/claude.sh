#!/bin/sh
# The benchmarks' stand-in for `claude`. It uses only builtins, so that it starts in about 1 ms.
# A prompt holds BENCH:VERB:TOKEN:COUNT, and the answer is "answer-TOKEN". Files are in the cwd.

case "$*" in
*input-format*) mode=stdin; read -r prompt ;;
*stream-json*) mode=argv; prompt=$* ;;  # stdin is the server's own, and must stay unread
*) mode=text; prompt=$* ;;
esac
order=${prompt#*BENCH:}
verb=${order%%:*}; order=${order#*:}
token=${order%%:*}; order=${order#*:}
count=${order%%[!0-9]*}

session="\"session_id\":\"session-$token\""
[ $mode = text ] || echo "{\"type\":\"system\",\"subtype\":\"init\",\"model\":\"stand-in\",$session}"

case $verb in
answer) ;;
edit) echo "$token" >> edited.txt ;;
copy)
    while [ "$count" -gt 0 ]; do
        { echo "$token $count"; cat ../text; } > "$token-$count.txt" || exit 1
        count=$((count - 1))
    done ;;
hold) { echo $$ > "$token.pid"; read -r _; } < gate ;;
flood)
    echo $$ > "$token.pid"
    while [ "$count" -gt 0 ] && [ ! -e "$token.stop" ]; do
        cat events || exit 1
        count=$((count - 1))
    done ;;
*) echo "no order in the prompt" >&2; exit 2 ;;
esac

if [ $mode = text ]; then
    printf %s "answer-$token"
else
    outcome='"subtype":"success","is_error":false,"num_turns":1'
    echo "{\"type\":\"result\",$outcome,\"result\":\"answer-$token\",$session}"
fi
# Like the real CLI, it stays for another turn until its input ends.
[ $mode != stdin ] || read -r _
exit 0
