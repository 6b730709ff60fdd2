// Package consent keeps the approvals that hold for the rest of a session, such as a
// person's yes to a host or to reading a file.
package consent

import (
	"fmt"
	"maps"
	"slices"

	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

const (
	// Code is the reason code, and the finding, of a call that an earlier approval let through.
	Code = "approved_earlier"
	// maxSubjects is how many subjects a session remembers. A further yes is used once.
	maxSubjects = 1024
)

// State maps the keyed digest of each subject to the id of the approval that covers it.
type State map[string]string

// Digests returns the form in which subjects are kept. It is of no use in another session.
func Digests(s *step.Step, subjects []string) (digests []auditchain.Hash) {
	user := s.Metadata.Get("user_context", "user_id").Text()
	for _, subject := range subjects {
		digests = append(digests, s.Digest.Sum(fmt.Appendf(nil, "consent %+q %+q %+q", s.SessionID, user, subject)))
	}
	return digests
}

// A Grant is a person's yes to all calls whose like has a digest.
type Grant struct {
	ApprovalID string          `json:"approval_id"`
	Digest     auditchain.Hash `json:"digest"`
}

// HasRoom reports whether the session can remember n more subjects.
func (t State) HasRoom(n int) bool { return len(t)+n <= maxSubjects }

// With returns t after a person has granted an approval that covers some subjects.
func (t State) With(approvalID string, digests []auditchain.Hash) State {
	if len(digests) == 0 || !t.HasRoom(len(digests)) {
		return t
	}
	with := State{}
	for _, digest := range digests {
		with[digest.String()] = approvalID
	}
	maps.Copy(with, t)
	return with
}

// Lift turns an ask into permission if earlier approvals cover all that it is about, and
// reports whether it did. The step's record then names those approvals.
func (t State) Lift(s *step.Step, v *policy.Verdict) bool {
	if !v.OnlySubjects {
		return false
	}
	var approvals []string
	for _, digest := range Digests(s, v.Subjects) {
		id, ok := t[digest.String()]
		if !ok {
			return false
		}
		approvals = append(approvals, id)
	}
	lift(s, v, approvals...)
	return true
}

// LiftLike is [State.Lift] for a [Grant] with the digest of the call's like.
func (t State) LiftLike(s *step.Step, v *policy.Verdict, like auditchain.Hash) bool {
	id, ok := t[like.String()]
	if ok {
		lift(s, v, id)
	}
	return ok
}

func lift(s *step.Step, v *policy.Verdict, approvals ...string) {
	slices.Sort(approvals)
	for _, id := range slices.Compact(approvals) {
		s.Find(Code, id)
	}
	s.Receipt.ApprovalID = approvals[0]
	step.Lift(v, "A person approved this earlier in the session.", Code)
}
