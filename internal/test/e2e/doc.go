// Package e2e holds the tests that join several patterns on real servers, with
// processes killed and replies dropped. It has no other code.
package e2e
