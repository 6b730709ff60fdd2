// Package acs speaks the Agent Control Standard (ACS) v0.1.0: JSON-RPC 2.0
// envelopes in which an agent asks a Guardian before each step.
//
// An agent needs a [Key] and a [Client]. It opens a [Session] and sends each
// step; every answer is verified against its request, and every failure comes
// back as a denial. With the Guardian's [KeySet], answers are verified under a
// public key, which the agent could not have signed with itself.
//
// A [Connection] adds what a long-running agent needs: it connects again after an
// outage and retries when that is safe. To carry out a modify decision, read the
// arguments or the output as a [Document] and pass it to the result's [Modifications].
//
// A server calls [Parse] on the bytes it received, then [ParseRequest],
// [Key.Verify] and [Request.Step], and signs its answer with [Key.Sign]. All of
// these work on a [Value], which holds JSON in canonical form, so the text that
// is judged is the text that was signed.
//
// Section numbers refer to the specification in ACS release 0.1.5.
//
// Structs may gain fields of any type, so name the fields in a literal.
package acs

// Version is the version of ACS that this package speaks.
const Version = "0.1.0"
