package guardian

import (
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/guardian/guardian/pkg/auditchain"
)

// maxUnstored is how many ids a replica remembers.
const maxUnstored = 1 << 17

// unstored remembers the ids of authentic requests that left no record, because
// they had no session or met an outage. Otherwise whoever saw one pass could
// send it again once it would be allowed.
//
// It needs no clock: past the skew window, the timestamp refuses the request.
type unstored struct {
	seen *lru.Cache[auditchain.Hash, struct{}]
}

func newUnstored() *unstored {
	seen, _ := lru.New[auditchain.Hash, struct{}](maxUnstored) // fails only for a size below 1
	return &unstored{seen}
}

func (u *unstored) add(r *request) {
	for _, id := range ids(r) {
		u.seen.Add(id, struct{}{})
	}
}

func (u *unstored) has(r *request) bool {
	return u.seen.Len() > 0 && slices.ContainsFunc(ids(r), u.seen.Contains)
}

// hasID reports whether the session of r has sent this request id and left no record.
func (u *unstored) hasID(r *request, requestID string) bool {
	return u.seen.Contains(scoped(r, "id "+strings.ToLower(requestID)))
}

func ids(r *request) []auditchain.Hash {
	ids := []auditchain.Hash{scoped(r, "id "+strings.ToLower(r.RequestID))}
	if r.Nonce != "" {
		ids = append(ids, scoped(r, "nonce "+r.Nonce))
	}
	return ids
}

// scoped binds an id to the key and the session, so that one key cannot use up those of another.
func scoped(r *request, id string) auditchain.Hash {
	return auditchain.Sum([]byte(r.key.ID + "\x00" + r.SessionID + "\x00" + id))
}
