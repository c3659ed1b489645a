package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxBodyBytes = 4 << 10

func bearerToken(r *http.Request) (string, error) {
	words := strings.Fields(r.Header.Get("Authorization"))
	if len(words) != 2 || !strings.EqualFold(words[0], "Bearer") {
		return "", refuse(http.StatusUnauthorized, "an Authorization header with a Bearer token is required")
	}
	return words[1], nil
}

// readJSON decodes a body that must be exactly one T, which want describes to the client.
func readJSON[T any](r *http.Request, want string) (T, error) {
	var zero T
	body, err := io.ReadAll(r.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return zero, overLimit(http.StatusRequestEntityTooLarge, "the body", maxBodyBytes)
	}
	if err != nil {
		return zero, refuse(http.StatusBadRequest, "the body did not arrive whole")
	}
	value, fault := decode[T](body)
	if fault != "" {
		return zero, refuse(http.StatusBadRequest, "the body must be "+want+", but "+fault)
	}
	return value, nil
}

// decode returns the T in body, or else what is wrong with body, in words for the client.
func decode[T any](body []byte) (zero T, fault string) {
	body, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), body)
	if err != nil || !utf8.Valid(body) {
		return zero, "it is not UTF-8"
	}
	if len(bytes.TrimSpace(body)) == 0 {
		return zero, "it is empty"
	}
	var value *T // stays nil for null, which would otherwise pass for a score of 0
	err = json.Unmarshal(body, &value)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return zero, cmp.Or(mismatch.Field, "it") + " is a JSON " + mismatch.Value
	}
	switch {
	case err != nil:
		return zero, "it is not JSON: " + err.Error()
	case value == nil:
		return zero, "it is null"
	}
	return *value, ""
}

// parseQuery is r.URL.Query, except that a malformed parameter is not dropped in silence.
func parseQuery(r *http.Request) (url.Values, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "the query is malformed: "+err.Error())
	}
	return query, nil
}

// parseCount reads an optional whole number from 0 to most.
func parseCount(query url.Values, field string, fallback, most int64) (int64, error) {
	if !query.Has(field) {
		return fallback, nil
	}
	n, err := strconv.ParseInt(query.Get(field), 10, 64)
	if err != nil || n < 0 || n > most {
		return 0, refuse(http.StatusBadRequest, fmt.Sprintf("%s must be a whole number from 0 to %d", field, most))
	}
	return n, nil
}
