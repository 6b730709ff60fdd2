package auditchain

import "fmt"

// A Fault is a place where a log is not what Guardian wrote.
type Fault struct {
	SessionID string `json:"session_id"`
	Seq       int64  `json:"seq"`
	Problem   string `json:"problem"`
}

func (f *Fault) Error() string {
	return fmt.Sprintf("session %q, record %d: %s", f.SessionID, f.Seq, f.Problem)
}

// Check verifies that r is whole and follows h, and returns its receipt. The
// error is a [*Fault].
//
// Chains alone cannot show that records were cut from the end, or that a whole
// session was rewritten and hashed again.
func (h Head) Check(r Record) (*Receipt, error) {
	fault := func(problem string) (*Receipt, error) {
		return nil, &Fault{SessionID: h.SessionID, Seq: h.Seq + 1, Problem: problem}
	}
	if r.SessionID != h.SessionID || r.Seq != h.Seq+1 {
		return fault(fmt.Sprintf("it is missing; record %d stands in its place", r.Seq))
	}
	if Sum(r.Receipt) != r.Hash {
		return fault("the receipt does not match its hash")
	}
	receipt, err := ParseReceipt(r.Receipt)
	switch {
	case err != nil:
		return fault("the receipt cannot be read")
	case receipt.SessionID != r.SessionID || receipt.Seq != r.Seq:
		return fault("the receipt belongs to another record")
	case receipt.Previous != h.Hash:
		return fault("the receipt does not follow the one before it")
	case receipt.ChainHash != h.link(r.Entry):
		return fault("the ACS entry does not match the receipt")
	case receipt.ChangeDigest != Sum(r.Change):
		return fault("the state change does not match the receipt")
	case r.Payload != nil && (len(r.Payload) == 0 || receipt.PayloadDigest != Sum(r.Payload)):
		return fault("the payload does not match the receipt")
	case r.Previous != receipt.Previous || r.ChainHash != receipt.ChainHash || !r.Time.Equal(receipt.Time) ||
		r.RequestID != receipt.RequestID || r.NonceDigest != receipt.NonceDigest:
		return fault("an indexed column does not match the receipt")
	}
	return receipt, nil
}
