package auditchain

import "fmt"

// A Fault is a place where a log is not what Guardian wrote. One that has no
// Seq is about no single record.
type Fault struct {
	SessionID string `json:"session_id"`
	Seq       int64  `json:"seq"`
	Line      int64  `json:"line,omitzero"` // of an export
	Problem   string `json:"problem"`
}

func (f *Fault) Error() string {
	text := f.Problem
	if f.Seq != 0 {
		text = fmt.Sprintf("session %q, record %d: %s", f.SessionID, f.Seq, text)
	}
	if f.Line != 0 {
		text = fmt.Sprintf("line %d: %s", f.Line, text)
	}
	return text
}

// Check verifies that r is whole and follows h, and returns what [Record.Read]
// would. The error is a [*Fault].
//
// Chains alone cannot show that records were cut from the end, or that a whole
// session was rewritten and hashed again.
func (h Head) Check(r Record) (*Receipt, error) {
	receipt, err := h.CheckParts(r)
	if err != nil {
		return nil, err
	}
	sameLinks := r.Previous == receipt.Previous && r.ChainHash == receipt.ChainHash
	sameRequest := r.RequestID == receipt.RequestID && r.NonceDigest == receipt.NonceDigest
	if !sameLinks || !sameRequest || !r.Time.Equal(receipt.Time) {
		return nil, h.fault("an indexed column does not match the receipt")
	}
	return receipt, nil
}

// CheckParts is [Head.Check] for a record from an export, which repeats nothing
// of its receipt but SessionID and Seq.
func (h Head) CheckParts(r Record) (*Receipt, error) {
	if r.SessionID != h.SessionID || r.Seq != h.Seq+1 {
		return nil, h.fault(fmt.Sprintf("it is missing; record %d stands in its place", r.Seq))
	}
	if Sum(r.Receipt) != r.Hash {
		return nil, h.fault("the receipt does not match its hash")
	}
	receipt, err := ParseReceipt(r.Receipt)
	switch {
	case err != nil:
		return nil, h.fault("the receipt cannot be read")
	case receipt.SessionID != r.SessionID || receipt.Seq != r.Seq:
		return nil, h.fault("the receipt belongs to another record")
	case receipt.Previous != h.Hash:
		return nil, h.fault("the receipt does not follow the one before it")
	case receipt.ChainHash != h.link(r.Entry):
		return nil, h.fault("the ACS entry does not match the receipt")
	case receipt.ChangeDigest != Sum(r.Change):
		return nil, h.fault("the state change does not match the receipt")
	case !erasedOrMatches(r.Payload, receipt.PayloadDigest):
		return nil, h.fault("the payload does not match the receipt")
	case !erasedOrMatches(r.Details, receipt.DetailsDigest):
		return nil, h.fault("the details do not match the receipt")
	case !erasedOrMatches(r.User, receipt.UserDigest):
		return nil, h.fault("the user does not match the receipt")
	}
	if err := receipt.complete(r.Parts); err != nil {
		return nil, h.fault("the receipt cannot be read")
	}
	return receipt, nil
}

func erasedOrMatches(part []byte, digest Hash) bool {
	return part == nil || len(part) > 0 && Sum(part) == digest
}

func (h Head) fault(problem string) *Fault {
	return &Fault{SessionID: h.SessionID, Seq: h.Seq + 1, Problem: problem}
}
