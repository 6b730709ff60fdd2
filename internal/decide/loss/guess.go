package loss

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/decide/calls"
	"github.com/guardian/guardian/pkg/acs"
)

// ExcerptBytes is how much of each end of a message [Guess] looks at.
const ExcerptBytes = 16 << 10

// Guess returns what may have been lost with a message that cannot be read. It is given
// the message, or what there is of its two ends. Nothing proves who sent it, so its
// losses can only make a session stricter.
func Guess(keys *keyring.Ring, message []byte) (losses []Loss) {
	found := findMembers(message)
	keyIDs, methods := found.texts("key_id"), found.texts("method")
	known := slices.IndexFunc(keyIDs, func(id string) bool { return keys.Find(id) != nil })
	if known < 0 {
		return nil
	}
	isCutBatch := bytes.HasPrefix(bytes.TrimSpace(message), []byte("[")) && len(message) >= 2*ExcerptBytes
	for _, session := range found.texts("session_id") {
		if isCutBatch {
			losses = append(losses, Loss{KeyID: keyIDs[known], SessionID: session, InBatch: true})
		}
		for _, method := range methods {
			// A wrapped request repeats its MCP method in the payload.
			name, _ := acs.SplitMCP(method)
			l := Loss{KeyID: keyIDs[known], SessionID: session, Hook: hookOf(method, slices.Contains(methods, name))}
			losses = append(losses, found.guess(l, name)...)
		}
	}
	return losses
}

// guess returns l with each call or subagent that the message may be about.
// Those that the session does not await are passed over later.
func (found members) guess(l Loss, mcpMethod string) (guesses []Loss) {
	switch {
	case l.Hook == "" || l.Hook == acs.SubagentStart:
		return nil
	case l.Hook == acs.ToolCallResult:
		for _, id := range found.texts("request_id_ref") {
			l.CallID = strings.ToLower(id)
			guesses = append(guesses, l)
		}
	case mcpMethod == "tools/call":
		for _, id := range found["id"] {
			l.MCPID = calls.MCPID(id)
			guesses = append(guesses, l)
		}
	}
	if guesses == nil {
		return []Loss{l}
	}
	return guesses
}

// members holds values that were found in a message, by the names of their members.
// A name may have several: in a batch, or beside an output that is an object.
type members map[string][]acs.Value

// member matches the members that say whose step a message is. Inside a string,
// such as a tool's output, the quotes are escaped and do not match.
var member = regexp.MustCompile(`"(id|method|session_id|key_id|request_id_ref)"` +
	`\s*:\s*(-?\d{1,20}|"(?:[^"\\]|\\.){1,1000}")`)

// findMembers returns the values that stand nearest to the ends of a message, where
// the envelope is. An output in its middle may have members of the same names.
func findMembers(message []byte) members {
	const perEnd = 3
	found := members{}
	tail := member.FindAllSubmatch(message[max(len(message)-ExcerptBytes, 0):], -1)
	slices.Reverse(tail)
	head := member.FindAllSubmatch(message[:min(len(message), ExcerptBytes)], -1)
	for _, matches := range [][][][]byte{head, tail} {
		taken := map[string]int{}
		for _, match := range matches {
			name := string(match[1])
			value, err := acs.Parse(match[2])
			taken[name]++
			if err == nil && taken[name] <= perEnd && !slices.Contains(found[name], value) {
				found[name] = append(found[name], value)
			}
		}
	}
	return found
}

func (found members) texts(name string) (texts []string) {
	for _, value := range found[name] {
		if text := value.Text(); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}
