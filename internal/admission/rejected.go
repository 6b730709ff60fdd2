package admission

import (
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// maxRejected is how many ids a replica remembers.
const maxRejected = 1 << 17

// RejectedIDs remembers the ids and nonces of authentic requests that left no record,
// because they had no session or met an outage. Otherwise whoever saw one pass could
// send it again once it would be allowed.
//
// It needs no clock: past the skew window, the timestamp refuses the request.
type RejectedIDs struct {
	seen *lru.Cache[auditchain.Hash, struct{}]
}

// NewRejectedIDs returns an empty set.
func NewRejectedIDs() RejectedIDs {
	seen, _ := lru.New[auditchain.Hash, struct{}](maxRejected) // It fails only for a size below 1.
	return RejectedIDs{seen}
}

// Add remembers the id and the nonce of r.
func (ids RejectedIDs) Add(r *acs.Request) {
	for _, id := range idsOf(r) {
		ids.seen.Add(id, struct{}{})
	}
}

// Has reports whether r repeats the id or the nonce of a rejected request.
func (ids RejectedIDs) Has(r *acs.Request) bool {
	return ids.seen.Len() > 0 && slices.ContainsFunc(idsOf(r), ids.seen.Contains)
}

// HasID reports whether a request with this id was rejected in the session of r.
func (ids RejectedIDs) HasID(r *acs.Request, requestID string) bool {
	return ids.seen.Contains(scoped(r, "id "+strings.ToLower(requestID)))
}

func idsOf(r *acs.Request) []auditchain.Hash {
	ids := []auditchain.Hash{scoped(r, "id "+strings.ToLower(r.RequestID))}
	if r.Nonce != "" {
		ids = append(ids, scoped(r, "nonce "+r.Nonce))
	}
	return ids
}

// scoped binds an id to the key and the session, so that one key cannot use up those of another.
func scoped(r *acs.Request, id string) auditchain.Hash {
	return auditchain.Sum([]byte(r.KeyID + "\x00" + r.SessionID + "\x00" + id))
}
