package acs

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Overlap reports whether a redaction and an override have a target in common, which
// section 6.3 forbids. A [Session] never returns such a result.
func (m *Modifications) Overlap() bool {
	for name := range m.Overrides {
		// ACS does not say where a call's pointers start, so try each root in use.
		for _, root := range []string{"/", "/arguments/", "/params/arguments/"} {
			target := root + escapePointer(name) + "/"
			for _, r := range m.Redactions {
				if strings.HasPrefix(r.Path+"/", target) || strings.HasPrefix(target, r.Path+"/") {
					return true
				}
			}
		}
	}
	return false
}

// ApplyToArguments returns a tool call's arguments, an object of bare values, with all
// the modifications made. If one does not fit, the error is [ErrCannotModify] and the
// call must not run.
func (m *Modifications) ApplyToArguments(arguments Document) (Document, error) {
	if arguments.View.Kind() != Object {
		return Document{}, ErrCannotModify
	}
	// ACS does not say whether a pointer starts at the payload or at the arguments,
	// and Guardians differ.
	return m.apply(arguments, nil, func(path []string) ([]string, bool) {
		if len(path) < 2 || path[0] != "arguments" {
			return path, len(path) > 0
		}
		if len(path) > 2 && path[2] == "value" {
			path = slices.Delete(path, 2, 3)
		}
		isAmbiguous := !arguments.View.Get("arguments").IsZero()
		return path[1:], !isAmbiguous
	})
}

// ApplyToOutput is [Modifications.ApplyToArguments] for the only output of a
// [ToolCallResult]. Content replaces the output with a string.
func (m *Modifications) ApplyToOutput(output Document) (Document, error) {
	if len(m.Overrides) > 0 {
		return Document{}, ErrCannotModify
	}
	if m.Content != nil {
		return Quote(*m.Content).Document(), nil
	}
	root := []string{"outputs", "0", "value"}
	return m.apply(output, nil, func(path []string) ([]string, bool) {
		n := min(len(path), len(root))
		return path[n:], slices.Equal(path[:n], root[:n])
	})
}

// ApplyToPayload is [Modifications.ApplyToArguments] for the whole payload of any other
// step, such as a user's message or a wrapped MCP message. Overrides fit only an MCP
// tools/call. Content never fits, since ACS does not say which member it replaces.
func (m *Modifications) ApplyToPayload(payload Document) (Document, error) {
	if len(m.Overrides) > 0 && payload.View.Get("method").Text() != mcpToolsCall {
		return Document{}, ErrCannotModify
	}
	return m.apply(payload, []string{"params", "arguments"}, func(path []string) ([]string, bool) {
		return path, len(path) > 0
	})
}

// A locator turns a redaction's path into one in a document, or reports that it leads elsewhere.
type locator func(path []string) ([]string, bool)

// apply makes the edits of section 6.3 in d, whose arguments are at argumentsPath.
func (m *Modifications) apply(d Document, argumentsPath []string, locate locator) (Document, error) {
	if m.Content != nil {
		return Document{}, ErrCannotModify
	}
	var patch Patch
	for _, r := range m.Redactions {
		path, ok := locate(slices.Collect(jsontext.Pointer(r.Path).Tokens()))
		if !ok {
			return Document{}, ErrCannotModify
		}
		patch.Redact(path, r.Replacement)
	}
	for name, value := range m.Overrides {
		patch.Set(append(slices.Clip(argumentsPath), name), value)
	}
	return d.Apply(&patch)
}
