package acs

import (
	"errors"
	"fmt"

	"github.com/sourcegraph/jsonrpc2"
)

// A Code is a JSON-RPC or ACS error code (section 17).
type Code int

// The error codes.
const (
	CodeParseError     Code = jsonrpc2.CodeParseError
	CodeInvalidRequest Code = jsonrpc2.CodeInvalidRequest
	CodeMethodNotFound Code = jsonrpc2.CodeMethodNotFound
	CodeInvalidParams  Code = jsonrpc2.CodeInvalidParams
	CodeInternalError  Code = jsonrpc2.CodeInternalError

	CodeSessionRefused          Code = -32000
	CodeUnsupportedVersion      Code = -32001
	CodeProvenanceRequired      Code = -32002
	CodeCapabilityNotNegotiated Code = -32003
	CodeSignatureInvalid        Code = -32004
	CodeReplayDetected          Code = -32005
	CodeTimestampOutOfWindow    Code = -32006
	CodeChainMismatch           Code = -32007
)

var codeNames = map[Code]string{
	CodeParseError:              "Parse error",
	CodeInvalidRequest:          "Invalid Request",
	CodeMethodNotFound:          "Method not found",
	CodeInvalidParams:           "Invalid params",
	CodeInternalError:           "Internal error",
	CodeSessionRefused:          "SESSION_REFUSED",
	CodeUnsupportedVersion:      "UNSUPPORTED_VERSION",
	CodeProvenanceRequired:      "PROVENANCE_REQUIRED",
	CodeCapabilityNotNegotiated: "CAPABILITY_NOT_NEGOTIATED",
	CodeSignatureInvalid:        "SIGNATURE_INVALID",
	CodeReplayDetected:          "REPLAY_DETECTED",
	CodeTimestampOutOfWindow:    "TIMESTAMP_OUT_OF_WINDOW",
	CodeChainMismatch:           "CHAIN_MISMATCH",
}

// An Error is a refusal: the error member of a response.
type Error struct {
	Code    Code      `json:"code"`
	Message string    `json:"message"` // the code's name
	Data    ErrorData `json:"data,omitzero"`
}

// ErrorData says why a request was refused (section 17.1).
type ErrorData struct {
	Reason            string   `json:"reason,omitempty"`  // for programs
	Message           string   `json:"message,omitempty"` // for people: the cause and the remedy
	Method            string   `json:"method,omitempty"`
	SkewWindowMS      int64    `json:"skew_window_ms,omitzero"`
	SupportedVersions []string `json:"supported_versions,omitempty"`
}

// Errorf returns a refusal with a reason for programs and a message for people.
func Errorf(code Code, reason, format string, args ...any) *Error {
	return &Error{
		Code:    code,
		Message: codeNames[code],
		Data:    ErrorData{Reason: reason, Message: fmt.Sprintf(format, args...)},
	}
}

// IsTooLarge reports whether err is a Guardian's refusal of a request for its size.
func IsTooLarge(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Data.Reason == "too_large"
}

func hasCode(err error, code Code) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Code == code
}

func (e *Error) Error() string {
	if e.Data.Message == "" {
		return fmt.Sprintf("%s (%d)", e.Message, e.Code)
	}
	return fmt.Sprintf("%s (%d): %s", e.Message, e.Code, e.Data.Message)
}
