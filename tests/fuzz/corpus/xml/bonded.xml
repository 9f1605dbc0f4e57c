<?xml version="1.0" ?>
<System openmmVersion="8.6.1" type="System" version="1">
<PeriodicBoxVectors>
<A x="2" y="0" z="0"/>
<B x="0" y="2" z="0"/>
<C x="0" y="0" z="2"/>
</PeriodicBoxVectors>
<Particles>
<Particle mass="2"/>
<Particle mass="1"/>
<Particle mass="1"/>
<Particle mass="1"/>
</Particles>
<Constraints>
<Constraint d="1" p1="0" p2="1"/>
</Constraints>
<Forces>
<Force forceGroup="0" name="HarmonicBondForce" type="HarmonicBondForce" usesPeriodic="0" version="2">
<Bonds>
<Bond d="1" k="1" p1="0" p2="1"/>
</Bonds>
</Force>
<Force forceGroup="0" name="RBTorsionForce" type="RBTorsionForce" usesPeriodic="0" version="2">
<Torsions>
<Torsion c0="1" c1="2" c2="3" c3="4" c4="5" c5="6" p1="0" p2="1" p3="2" p4="3"/>
</Torsions>
</Force>
<Force forceGroup="0" name="CMAPTorsionForce" type="CMAPTorsionForce" usesPeriodic="0" version="2">
<Maps>
<Map size="2">
<Energy e="1"/>
<Energy e="2"/>
<Energy e="3"/>
<Energy e="4"/>
</Map>
</Maps>
<Torsions>
<Torsion a1="0" a2="1" a3="2" a4="3" b1="1" b2="2" b3="3" b4="0" map="0"/>
</Torsions>
</Force>
<Force energy="k*theta" forceGroup="0" name="CustomAngleForce" type="CustomAngleForce" usesPeriodic="0" version="3">
<PerAngleParameters>
<Parameter name="k"/>
</PerAngleParameters>
<GlobalParameters/>
<EnergyParameterDerivatives/>
<Angles>
<Angle p1="0" p2="1" p3="2" param1="1"/>
</Angles>
</Force>
</Forces>
</System>
