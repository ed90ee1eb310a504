#include "net/crypto.hpp"

#include <exception>
#include <memory>

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

namespace berth::net {
namespace {

template <class T, auto free>
using Owned = std::unique_ptr<T, decltype([](T* object) { free(object); })>;

const unsigned char* input(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.begin());
}
unsigned char* output(std::string& text) {
  return reinterpret_cast<unsigned char*>(text.data());
}

}  // namespace

std::uint64_t random_number() {
  std::uint64_t number = 0;
  if (RAND_bytes(reinterpret_cast<unsigned char*>(&number), sizeof number) != 1) std::terminate();
  return number;
}

std::string hmac_sha256(std::string_view key, std::string_view message) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  HMAC(EVP_sha256(), input(key), static_cast<int>(key.size()), input(message), message.size(), output(digest), nullptr);
  return digest;
}

bool equal_in_constant_time(std::string_view left, std::string_view right) {
  return left.size() == right.size() && CRYPTO_memcmp(input(left), input(right), left.size()) == 0;
}

Result<std::string> sign_rs256(std::string_view private_key_pem, std::string_view message) {
  const Owned<BIO, BIO_free> source(BIO_new_mem_buf(input(private_key_pem), static_cast<int>(private_key_pem.size())));
  // Without a callback, OpenSSL would ask the terminal for an encrypted key's passphrase.
  const auto no_passphrase = [](char*, int, int, void*) { return 0; };
  const Owned<EVP_PKEY, EVP_PKEY_free> key(PEM_read_bio_PrivateKey(source.get(), nullptr, no_passphrase, nullptr));
  ERR_clear_error();
  if (!key || EVP_PKEY_is_a(key.get(), "RSA") != 1) return fail("not an unencrypted RSA private key in PEM form");

  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  std::string signature(EVP_PKEY_get_size(key.get()), '\0');
  std::size_t length = signature.size();
  if (EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key.get()) != 1 ||
      EVP_DigestSign(context.get(), output(signature), &length, input(message), message.size()) != 1) {
    ERR_clear_error();
    return fail("the RSA key cannot sign");
  }
  signature.resize(length);
  return signature;
}

}  // namespace berth::net
