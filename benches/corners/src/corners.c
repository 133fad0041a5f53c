/* The C side of NativeCalls.java. */
#include <jni.h>

int add(int a, int b) { return (unsigned)a + b; }

int repeat(int (*function)(int), int times) {
    unsigned sum = 0;
    for (int i = 0; i < times; i++) sum += function(i);
    return sum;
}

JNIEXPORT jint JNICALL Java_Jni_add(JNIEnv *env, jclass class, jint a, jint b) { return (unsigned)a + b; }

JNIEXPORT jlong JNICALL Java_Jni_sum(JNIEnv *env, jclass class, jintArray array) {
    jlong sum = 0;
    jsize length = (*env)->GetArrayLength(env, array);
    jint *numbers = (*env)->GetPrimitiveArrayCritical(env, array, NULL);
    for (int i = 0; i < length; i++) sum += numbers[i];
    (*env)->ReleasePrimitiveArrayCritical(env, array, numbers, JNI_ABORT);
    return sum;
}

JNIEXPORT jstring JNICALL Java_Jni_echo(JNIEnv *env, jclass class, jstring text) {
    const char *bytes = (*env)->GetStringUTFChars(env, text, NULL);
    jstring copy = (*env)->NewStringUTF(env, bytes);
    (*env)->ReleaseStringUTFChars(env, text, bytes);
    return copy;
}

JNIEXPORT jint JNICALL Java_Jni_callBack(JNIEnv *env, jobject this, jint times) {
    jmethodID next = (*env)->GetMethodID(env, (*env)->GetObjectClass(env, this), "next", "(I)I");
    unsigned sum = 0;
    for (int i = 0; i < times; i++) sum += (*env)->CallIntMethod(env, this, next, i);
    return sum;
}

JNIEXPORT jint JNICALL Java_Jni_bump(JNIEnv *env, jobject this, jint times) {
    jfieldID count = (*env)->GetFieldID(env, (*env)->GetObjectClass(env, this), "count", "I");
    for (int i = 0; i < times; i++) (*env)->SetIntField(env, this, count, (*env)->GetIntField(env, this, count) + 3);
    return (*env)->GetIntField(env, this, count);
}
