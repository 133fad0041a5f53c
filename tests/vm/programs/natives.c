/* The native half of Natives.java. */
#include <jni.h>
#include <pthread.h>
#include <string.h>

#define JNI(function, ...) (*env)->function(env __VA_OPT__(,) __VA_ARGS__)

static JavaVM *vm;
static jclass natives;

static jint registered(JNIEnv *env, jclass class) { return JNI(GetVersion) >> 16; }

JNIEXPORT jint JNI_OnLoad(JavaVM *loaded, void *reserved) {
    JNIEnv *env;
    vm = loaded;
    (*vm)->GetEnv(vm, (void **) &env, JNI_VERSION_1_8);
    natives = JNI(NewGlobalRef, JNI(FindClass, "Natives"));
    JNINativeMethod method = {"registered", "()I", registered};
    JNI(RegisterNatives, natives, &method, 1);
    return JNI_VERSION_1_8;
}

static void collect(JNIEnv *env) {
    jclass system = JNI(FindClass, "java/lang/System");
    JNI(CallStaticVoidMethod, system, JNI(GetStaticMethodID, system, "gc", "()V"));
}

JNIEXPORT jstring Java_Natives_callBack(JNIEnv *env, jclass class, jobject object) {
    jmethodID describe = JNI(GetStaticMethodID, class, "describe", "(ZBCSIJFDLjava/lang/Object;DDDDDDF)Ljava/lang/String;");
    jvalue values[16] = {{.z = 1}, {.b = -1}, {.c = 2}, {.s = -3}, {.i = 4}, {.j = 5}, {.f = 6}, {.d = 7}, {.l = object}};
    jstring first = JNI(CallStaticObjectMethodA, class, describe, values);
    jstring second = JNI(CallStaticObjectMethod, class, describe, 1, -2, 65535, -4, 5, (jlong) 6 << 40, 7.5f, 8.5, object,
                         1., 2., 3., 4., 5., 6., 7.25f);
    jmethodID concat = JNI(GetMethodID, JNI(GetObjectClass, first), "concat", "(Ljava/lang/String;)Ljava/lang/String;");
    return JNI(CallObjectMethod, first, concat, second);
}

JNIEXPORT jdouble Java_Natives_sum(JNIEnv *env, jclass class, jbyte a, jchar b, jshort c, jint d, jlong e, jint f, jint g,
                                   jint h, jint i, jint j, jint k, jint l, jint m, jint n, jint o, jint p, jfloat q,
                                   jdouble r, jdouble s, jdouble t, jdouble u, jdouble v, jdouble w, jdouble x, jfloat y) {
    double all[] = {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y}, sum = 0;
    for (int index = 0; index < 25; index++) sum += all[index] * (index + 1);
    return sum;
}

JNIEXPORT jbyte Java_Natives_narrow(JNIEnv *env, jclass class, jint value) { return value; }
JNIEXPORT jint Java_Natives_over_1loaded__I(JNIEnv *env, jclass class, jint value) { return -value; }
JNIEXPORT jint Java_Natives_over_1loaded___3Ljava_lang_String_2(JNIEnv *env, jclass class, jobjectArray values) {
    return JNI(GetArrayLength, values);
}

JNIEXPORT jobject Java_Natives_fields(JNIEnv *env, jobject self, jobject other) {
    jfieldID counter = JNI(GetStaticFieldID, natives, "counter", "J"), ratio = JNI(GetFieldID, natives, "ratio", "F");
    jmethodID who = JNI(GetMethodID, natives, "who", "()Ljava/lang/String;");
    JNI(SetStaticLongField, natives, counter, JNI(GetStaticLongField, natives, counter) << 33);
    JNI(SetFloatField, self, ratio, JNI(GetFloatField, self, ratio) * 2);
    JNI(SetObjectField, self, JNI(GetFieldID, natives, "label", "Ljava/lang/String;"), JNI(CallObjectMethod, other, who));
    return JNI(NewObject, natives, JNI(GetMethodID, natives, "<init>", "(Ljava/lang/String;F)V"),
               JNI(CallNonvirtualObjectMethod, other, natives, who), 0.25f);
}

JNIEXPORT jstring Java_Natives_reverse(JNIEnv *env, jclass class, jstring text) {
    const char *utf = JNI(GetStringUTFChars, text, NULL);
    jstring again = JNI(NewStringUTF, utf);
    jchar units[8] = {strlen(utf), JNI(GetStringUTFLength, text)};
    JNI(ReleaseStringUTFChars, text, utf);
    for (int index = 0, length = JNI(GetStringLength, again); index < length; index++) {
        JNI(GetStringRegion, again, length - 1 - index, 1, units + 2 + index);
    }
    return JNI(NewString, units, 6);
}

JNIEXPORT void Java_Natives_arrays(JNIEnv *env, jclass class, jintArray copied, jdoubleArray pinned) {
    jint *elements = JNI(GetIntArrayElements, copied, NULL), last = 9;
    elements[0] = 7;
    collect(env);
    JNI(ReleaseIntArrayElements, copied, elements, JNI_COMMIT);
    elements[1] = 8;
    JNI(ReleaseIntArrayElements, copied, elements, JNI_ABORT);
    JNI(SetIntArrayRegion, copied, 2, 1, &last);
    jdouble *direct = JNI(GetPrimitiveArrayCritical, pinned, NULL);
    direct[1] += direct[0];
    JNI(ReleasePrimitiveArrayCritical, pinned, direct, 0);
}

JNIEXPORT jobjectArray Java_Natives_errors(JNIEnv *env, jclass class) {
    jobjectArray errors = JNI(NewObjectArray, 9, JNI(FindClass, "java/lang/Throwable"), NULL);
    int count = 0;
    jint element;
#define CATCH(action) { \
        action; \
        jthrowable error = JNI(ExceptionOccurred); \
        JNI(ExceptionClear); \
        JNI(SetObjectArrayElement, errors, count++, error); \
    }
    CATCH(JNI(FindClass, "no/Such"))
    CATCH(JNI(GetMethodID, class, "fail", "()V"))
    CATCH(JNI(GetFieldID, class, "ratio", "D"))
    CATCH(JNI(CallStaticVoidMethod, class, JNI(GetStaticMethodID, class, "fail", "()V")))
    CATCH(JNI(ThrowNew, JNI(FindClass, "java/io/IOException"), "thrown"))
    CATCH(JNI(GetIntArrayRegion, JNI(NewIntArray, 1), 1, 1, &element))
    CATCH(JNI(SetObjectArrayElement, errors, 0, class))
    CATCH(JNI(AllocObject, JNI(FindClass, "java/lang/Number")))
    CATCH(JNI(MonitorExit, errors))
    return errors;
}

JNIEXPORT jboolean Java_Natives_references(JNIEnv *env, jclass class, jobject kept) {
    JNI(PushLocalFrame, 4);
    jweak alive = JNI(NewWeakGlobalRef, kept), dead = JNI(NewWeakGlobalRef, JNI(NewIntArray, 1));
    jobject global = JNI(NewGlobalRef, JNI(NewIntArray, 2)), carried = JNI(PopLocalFrame, JNI(NewIntArray, 3));
    for (int index = 0; index < 100000; index++) JNI(DeleteLocalRef, JNI(NewByteArray, 1000));
    collect(env);
    return JNI(IsSameObject, alive, kept) && JNI(IsSameObject, dead, NULL) && JNI(GetArrayLength, global) == 2
        && JNI(GetArrayLength, carried) == 3 && JNI(GetObjectRefType, alive) == JNIWeakGlobalRefType
        && JNI(GetObjectRefType, global) == JNIGlobalRefType && JNI(GetObjectRefType, carried) == JNILocalRefType;
}

JNIEXPORT jboolean Java_Natives_locks(JNIEnv *env, jclass class, jobject lock) {
    jclass thread = JNI(FindClass, "java/lang/Thread");
    jmethodID holds = JNI(GetStaticMethodID, thread, "holdsLock", "(Ljava/lang/Object;)Z");
    JNI(MonitorEnter, lock);
    JNI(MonitorEnter, class);
    jboolean held = JNI(CallStaticBooleanMethod, thread, holds, lock);
    JNI(MonitorExit, lock);
    JNI(MonitorExit, class);
    return held && !JNI(CallStaticBooleanMethod, thread, holds, lock);
}

JNIEXPORT jobject Java_Natives_buffer(JNIEnv *env, jclass class, jobject direct) {
    return JNI(NewDirectByteBuffer, (char *) JNI(GetDirectBufferAddress, direct) + 2, JNI(GetDirectBufferCapacity, direct) - 2);
}

JNIEXPORT jobject Java_Natives_reflected(JNIEnv *env, jclass class, jobject method) {
    return JNI(ToReflectedMethod, class, JNI(FromReflectedMethod, method), JNI_FALSE);
}

static void *greet(void *unused) {
    JNIEnv *env;
    JavaVMAttachArgs arguments = {JNI_VERSION_1_8, "visitor", NULL};
    if ((*vm)->GetEnv(vm, (void **) &env, JNI_VERSION_1_8) == JNI_EDETACHED) {
        (*vm)->AttachCurrentThreadAsDaemon(vm, (void **) &env, &arguments);
        JNI(CallStaticVoidMethod, JNI(FindClass, "Natives"), JNI(GetStaticMethodID, natives, "greet", "()V"));
        (*vm)->DetachCurrentThread(vm);
    }
    return NULL;
}

static void on_thread(void *(*work)(void *), void *argument) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, argument);
    pthread_join(thread, NULL);
}

JNIEXPORT void Java_Natives_fromThread(JNIEnv *env, jclass class) { on_thread(greet, NULL); }

JNIEXPORT void Java_Natives_crash(JNIEnv *env, jclass class, jlong address) { *(volatile int *) address = 1; }

JNIEXPORT jlongArray Java_Machine_returnAddresses(JNIEnv *env, jclass class) {
    jlong addresses[200];
    jsize count = 0;
    for (void **frame = __builtin_frame_address(0), **next; count < 200; frame = next) {
        addresses[count++] = (jlong) frame[1];
        next = frame[0];
        if (next <= frame || next > frame + 100000) break;
    }
    jlongArray result = JNI(NewLongArray, count);
    JNI(SetLongArrayRegion, result, 0, count, addresses);
    return result;
}

struct pair { double x, y; };
struct large { long values[4]; };
static struct pair swapped;

static void *call_swap(void *swap) {
    swapped = ((struct pair (*)(struct pair)) swap)((struct pair) {0.5, 0.25});
    return NULL;
}

JNIEXPORT double upcalls(void *swap, struct large (*spread)(long, long, long, long, long, long, long, long, int, float)) {
    on_thread(call_swap, swap);
    struct large large = spread(1, 2, 3, 4, 5, 6, 7, 8, -9, 10);
    return swapped.x + 10 * swapped.y + 100 * large.values[0] + 1e4 * large.values[1] + 1e6 * (large.values[2] + large.values[3]);
}

JNIEXPORT jobject JNICALL Java_Natives_same(JNIEnv *env, jclass self, jobject object) {
    if (object && !(*env)->IsInstanceOf(env, object, (*env)->FindClass(env, "java/lang/String"))) {
        (*env)->CallStaticVoidMethod(env, self, (*env)->GetStaticMethodID(env, self, "fail", "()V"));
    }
    return object;
}
