package published

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/guardian/guardian/conformance/internal/drive"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// record makes a judge out of a verifier, which needs no Guardian. Where a record
// has placeholders for hashes or signatures, a verifier builds the real thing.
func record(verify func(acs.Value) (Verdict, error)) judgeFunc {
	return func(_ context.Context, _ *drive.Target, situation acs.Value) (Verdict, error) {
		v, err := verify(situation)
		v.byRecord = true
		return v, err
	}
}

func allowIf(ok bool, otherwise acs.Code) (Verdict, error) {
	if ok {
		return Verdict{Allowed: true}, nil
	}
	return Verdict{Code: otherwise}, nil
}

const unreadable drive.NotRun = "the runner's verifier cannot read this record"

// answeredUnderKey checks that a response is signed with its request's key (section 10).
func answeredUnderKey(in acs.Value) (Verdict, error) {
	params := in.Get("request", "params")
	id := params.Get("signature", "key_id").Text()
	secret, _ := hex.DecodeString(in.Get("observed_agent", "secret_hex", id).Text())
	key, err := acs.NewHMACKey(id, secret)
	if err != nil {
		return Verdict{}, unreadable
	}
	err = key.Verify(in.Get("response"), params.Get("metadata", "session_id").Text())
	return allowIf(err == nil, acs.CodeSignatureInvalid)
}

// referenceRecorded checks that a request_id_ref which names no call of its own
// session is in the audit record.
func referenceRecorded(in acs.Value) (Verdict, error) {
	params := in.Get("request", "params")
	session, reference := params.Get("metadata", "session_id"), params.Get("payload", "request_id_ref")
	ok := reference.IsZero()
	for _, call := range in.Get("guardian_session_records", session.Text()).Elements() {
		ok = ok || call.Get("request_id") == reference && call.Get("method").Text() == acs.ToolCallRequest.Method()
	}
	for _, finding := range in.Get("guardian_audit_record").Elements() {
		ok = ok || finding.Get("request_id_ref") == reference && finding.Get("session_id") == session
	}
	return allowIf(ok, 0)
}

// keyIDOpaque checks that no key_id is a piece of its secret, or of the secret's
// SHA-256 (section 10). No check can rule out every derivation.
func keyIDOpaque(in acs.Value) (Verdict, error) {
	const telling = 8 // a shorter id could match by chance
	keys := in.Get("record", "deployment_key_config")
	if keys.IsZero() {
		return Verdict{}, unreadable
	}
	for _, key := range keys.Elements() {
		id := key.Get("key_id").Text()
		secret, _ := hex.DecodeString(key.Get("secret_hex").Text())
		digest := sha256.Sum256(secret)
		for _, source := range [][]byte{secret, digest[:]} {
			spellings := hex.EncodeToString(source) + " " + base64.StdEncoding.EncodeToString(source) +
				" " + base64.URLEncoding.EncodeToString(source)
			if len(id) >= telling && strings.Contains(strings.ToLower(spellings), strings.ToLower(id)) {
				return Verdict{}, nil
			}
		}
	}
	return Verdict{Allowed: true}, nil
}

// entryComplete checks that under acs-audit an entry hashes its request (section 8.1).
func entryComplete(in acs.Value) (Verdict, error) {
	var hash auditchain.Hash
	hashed := hash.UnmarshalText([]byte(in.Get("context_entry", "request_hash").Text())) == nil && !hash.IsZero()
	return allowIf(hashed || !strings.EqualFold(in.Get("profile").Text(), acs.ProfileAudit), acs.CodeChainMismatch)
}

// sealFollowsHeads checks that a last entry follows all heads that were published (section 8.6).
func sealFollowsHeads(in acs.Value) (Verdict, error) {
	witnessed := auditchain.Head{SessionID: "witnessed"}
	claimed := witnessed
	for _, published := range in.Get("witnessed_heads").Elements() {
		r, err := witnessed.Append(auditchain.Receipt{}, auditchain.Parts{Entry: published.Bytes()})
		if err != nil {
			return Verdict{}, unreadable
		}
		witnessed = witnessed.Advance(r)
		if published.Get("chain_hash") == in.Get("context_entry", "previous_hash") {
			claimed = witnessed
		}
	}
	seal, err := claimed.Append(auditchain.Receipt{}, auditchain.Parts{Entry: in.Get("context_entry").Bytes()})
	if err != nil {
		return Verdict{}, unreadable
	}
	_, err = witnessed.Check(seal)
	covers := in.Get("response_signature", "covers")
	isCovered := covers.IsZero() || slices.Contains(texts(covers), "chain_hash")
	return allowIf(err == nil && isCovered, acs.CodeChainMismatch)
}

// headSigned checks that a response vouches for its entry's head (section 8.6).
func headSigned(in acs.Value) (Verdict, error) {
	key, err := drive.Generate("guardian", acs.HMACSHA256)
	if err != nil {
		return Verdict{}, err
	}
	response := in.Get("guardian_response")
	var covered acs.Value
	for name := range in.Get("signature_covers").Strings() {
		covered = covered.With(name, response.Get(name))
	}
	if head := covered.Get("chain_hash"); head.IsZero() || head != in.Get("context_entry", "chain_hash") {
		return allowIf(false, acs.CodeChainMismatch)
	}
	return verifies(key, key, covered, response)
}

// signerKnown checks that it was the Guardian that signed a head (section 8.6).
func signerKnown(in acs.Value) (Verdict, error) {
	resolved, response := in.Get("key_id_resolves_to"), in.Get("guardian_response")
	if len(texts(resolved.Get("signing_key_held_by"))) > 1 {
		return Verdict{}, drive.NotApplicable(
			"both parties hold the key, so nothing shows which of them signed (section 8.6)")
	}
	id, algorithm := resolved.Get("key_id").Text(), response.Get("signature", "algorithm").Text()
	guardian, err := drive.Generate(id, algorithm)
	signer := guardian
	if err == nil && in.Get("signed_with").Text() != id {
		signer, err = drive.Generate(id, algorithm)
	}
	if err != nil {
		return Verdict{}, unreadable
	}
	if response.Get("chain_hash") != in.Get("context_entry", "chain_hash") {
		return allowIf(false, acs.CodeChainMismatch)
	}
	return verifies(signer, guardian, response, response)
}

// verifies signs one result, and checks that signature on another.
func verifies(signer, verifier drive.Key, signed, presented acs.Value) (Verdict, error) {
	const session = "recorded"
	envelope, err := signer.Sign(acs.Value{}.With("result", signed), session)
	if err != nil {
		return Verdict{}, err
	}
	envelope = envelope.With("result", presented.With("signature", envelope.Get("result", "signature")))
	return allowIf(verifier.Verify(envelope, session) == nil, acs.CodeSignatureInvalid)
}
