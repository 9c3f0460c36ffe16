/* Encrypts for the subject that the argument names, and decrypts again.
 *
 *   cc hello.c $(pkg-config --cflags --libs keyshred) -o hello && ./hello 42
 */

#include <keyshred/keyshred.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char** argv) {
  const char* id = argc > 1 ? argv[1] : "";
  const keyshred_subject subject = {.id = id, .id_size = strlen(id)};
  const char* email = "ada@example.com";
  const char* context = "users.email";
  keyshred_client* client = NULL;
  keyshred_buffer* sealed = NULL;
  keyshred_buffer* opened = NULL;

  keyshred_error* error = keyshred_client_new(NULL, &client);
  if (!error) {
    error = keyshred_encrypt(client, &subject, NULL, email, strlen(email),
                             context, strlen(context), KEYSHRED_TEXT, &sealed);
  }
  if (!error) {
    error = keyshred_decrypt(client, keyshred_buffer_data(sealed),
                             keyshred_buffer_size(sealed), context,
                             strlen(context), &opened);
  }

  const int code = keyshred_error_code(error);
  if (code == KEYSHRED_OK) {
    puts(keyshred_buffer_data(sealed));
    puts(keyshred_buffer_data(opened));
  } else if (code == KEYSHRED_ERASED) {
    puts("This subject was erased.");
  } else {
    fprintf(stderr, "%s\n", keyshred_error_message(error));
  }

  keyshred_error_free(error);
  keyshred_buffer_free(opened);
  keyshred_buffer_free(sealed);
  keyshred_client_free(client);
  return code;
}
